// Health and reflection, asked in JSON so that the tests need none of their classes.

#include <absl/strings/escaping.h>
#include <google/protobuf/descriptor.pb.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>

#include "fanout/web/testing/fetch.h"
#include "tests/rpc/support.h"

namespace fanout::test {
namespace {

using web::testing::fetch;

bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

TEST(GrpcHealth, KnowsTheServerAndItsServices) {
  web::Router router;
  bool probe_is_ready = true;
  serve_grpc_health(router, {.ready = [&](std::string_view service) {
                      return service.empty() || probe_is_ready;
                    }});
  serve_probe(router);
  const auto check = [&](const std::string& service) {
    return fetch(router, "/grpc.health.v1.Health/Check",
                 {.json = R"({"service":")" + service + "\"}"});
  };
  EXPECT_EQ(check("probe.Probe").body(), R"({"status":"SERVING"})");
  probe_is_ready = false;
  EXPECT_EQ(check("probe.Probe").body(), R"({"status":"NOT_SERVING"})");
  EXPECT_EQ(check("").body(), R"({"status":"SERVING"})");
  EXPECT_TRUE(contains(check("probe.Control").body(), "not_found"));
}

class Reflection : public ::testing::TestWithParam<std::string> {
 protected:
  Reflection() {
    serve_reflection(router_);
    serve_probe(router_);
  }

  std::string ask(const std::string& question) const {
    web::Request request(
        "POST", "/grpc.reflection." + GetParam() + ".ServerReflection/ServerReflectionInfo");
    request.add_header("Content-Type", "application/connect+json");
    request.append_body(std::string{0, 0, 0, 0, static_cast<char>(question.size())} + question);
    return fetch(router_, std::move(request)).body();
  }

  std::string file_in_answer_to(const std::string& question) const {
    const std::string answer = ask(question);
    const std::size_t start = answer.find("[\"") + 2;
    std::string bytes;
    google::protobuf::FileDescriptorProto file;
    EXPECT_TRUE(
        absl::Base64Unescape(answer.substr(start, answer.find('"', start) - start), &bytes));
    EXPECT_TRUE(file.ParseFromString(bytes));
    return file.name();
  }

  web::Router router_;
};

TEST_P(Reflection, ListsWhatIsServed) {
  const std::string answer = ask(R"({"listServices":""})");
  EXPECT_TRUE(contains(answer, R"({"name":"probe.Probe"})"));
  EXPECT_TRUE(contains(answer, R"({"name":"grpc.reflection.v1.ServerReflection"})"));
  EXPECT_FALSE(contains(answer, "probe.Control"));
}

TEST_P(Reflection, GivesFilesByNameOrSymbol) {
  EXPECT_EQ(file_in_answer_to(R"({"fileByFilename":"probe.proto"})"), "probe.proto");
  EXPECT_EQ(file_in_answer_to(R"({"fileContainingSymbol":"probe.Probe.Read"})"), "probe.proto");
  EXPECT_EQ(file_in_answer_to(R"({"fileContainingSymbol":"grpc.reflection.v1.ErrorResponse"})"),
            "grpc/reflection/v1/reflection.proto");
  EXPECT_TRUE(contains(ask(R"({"allExtensionNumbersOfType":"probe.Reply"})"), "baseTypeName"));
}

TEST_P(Reflection, HidesTheProgramsOtherFiles) {
  for (const std::string question :
       {R"({"fileByFilename":"google/protobuf/descriptor.proto"})",
        R"({"fileContainingSymbol":"google.protobuf.FileDescriptorProto"})",
        R"({"fileContainingExtension":{"containingType":"probe.Reply","extensionNumber":9}})"}) {
    EXPECT_TRUE(contains(ask(question), R"("errorCode":5)")) << question;
  }
}

INSTANTIATE_TEST_SUITE_P(Versions, Reflection, ::testing::Values("v1", "v1alpha"));

}  // namespace
}  // namespace fanout::test
