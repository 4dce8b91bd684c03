// The examples of the manual's pages on streams, metadata, connections and security, and what they
// do.

#include <absl/strings/str_split.h>
#include <fanout/client/bearer_token.h>
#include <fanout/client/testing/fake_service.h>
#include <fanout/fanout.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <fstream>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "profile.fanout.h"

namespace demo {
namespace {

using namespace std::chrono_literals;
using namespace profile_rpc;
using fanout::CallShape;
using fanout::testing::FakeService;
using Strings = std::vector<std::string>;

constexpr fanout::Method<Mail, Mails, CallShape::kClientStream> import_mails{"/demo.Inbox/Import"};
constexpr fanout::Method<UserRequest, Score, CallShape::kBidiStream> rate{"/demo.Judge/Rate"};

void in_virtual_time(const std::function<void()>& body) {
  fanout::Loop({.virtual_time = true}).run(body);
}

// A file in the test's scratch folder.
std::string file_with(const std::string& name, const std::string& text) {
  std::string path = testing::TempDir() + "/" + name;
  std::ofstream(path) << text;
  return path;
}

std::string name_or_stranger(const fanout::Service& service, const std::string& name) {
  const auto user = service.async(get_user_info, name);
  try {
    return user->name();
  } catch (const fanout::Error& error) {
    if (!absl::IsNotFound(error.status())) throw;
    return "stranger";
  }
}

TEST(Guide, AFailureIsCaughtByItsCode) {
  FakeService service;
  service.fail(get_user_info, absl::NotFoundError("nobody"));
  in_virtual_time([&] { EXPECT_EQ(name_or_stranger(service, "x"), "stranger"); });
}

int import_all(const fanout::Service& service, const std::vector<Mail>& mails) {
  auto upload = service.stream(import_mails);
  for (const Mail& mail : mails) {
    if (!upload.write(mail)) break;  // The server has had enough, and has answered.
  }
  const fanout::Proxy<Mails> inbox = upload.finish();
  return inbox->unread();
}

TEST(Guide, AClientStreamGivesOneReply) {
  FakeService service;
  service.on(import_mails, [](auto& stream) {
    Mails inbox;
    while (stream.read()) inbox.set_unread(inbox.unread() + 1);
    return inbox;
  });
  in_virtual_time([&] { EXPECT_EQ(import_all(service, std::vector<Mail>(3)), 3); });
}

std::int64_t rate_all(const fanout::Service& service, const std::vector<UserRequest>& users) {
  auto stream = service.stream(rate);
  const auto writer = fanout::async([&] {
    for (const UserRequest& user : users) stream.write(user);
    stream.close_writes();
  });
  std::int64_t total = 0;
  for (const Score& score : stream) total += score.points();
  return total;
}

TEST(Guide, ABidiStreamIsWrittenAndReadAtOnce) {
  FakeService service;
  service.on(rate, [](auto& stream) {
    Score score;
    score.set_points(2);
    while (stream.read()) stream.write(score);
  });
  // More than the buffers of both directions hold.
  in_virtual_time([&] { EXPECT_EQ(rate_all(service, std::vector<UserRequest>(40'000)), 80'000); });
}

class Audit : public fanout::Interceptor {
 public:
  void before(std::string_view /*method*/, fanout::Metadata& metadata) override {
    metadata.add("x-caller", "storefront");
  }

  void after(const fanout::CallSummary& call) noexcept override {
    if (call.elapsed > 100ms) ++slow_calls;
  }

  std::atomic<int> slow_calls = 0;  // Several loops may call at once.
};

TEST(Guide, MetadataComesFromTheScopeTheCallAndTheInterceptor) {
  const auto audit = std::make_shared<Audit>();
  fanout::ServiceOptions options;
  options.interceptors = {audit};
  FakeService service(options);
  service.on(get_score, [](const UserRequest&) {
    fanout::sleep(1s);
    return Score();
  });
  in_virtual_time([&] {
    const fanout::Scope scope({.metadata = {{"x-request-id", "7f3a"}}});  // For every call in it.
    const auto score = service.with({.metadata = {{"x-language", "fr"}}}).async(get_score, "lijie");
    score.wait();
  });
  EXPECT_EQ(service.calls().at(0).metadata,
            (fanout::Metadata{
                {"x-request-id", "7f3a"}, {"x-language", "fr"}, {"x-caller", "storefront"}}));
  EXPECT_EQ(audit->slow_calls, 1);
}

// Reads the replicas of "profile" from FOLDER/profile, which has an address on each line.
class FileResolver : public fanout::Resolver {
 public:
  explicit FileResolver(std::string folder) : folder_(std::move(folder)) {}

  std::vector<std::string> resolve(const std::string& name) override {
    return absl::StrSplit(fanout::read_file(folder_ + "/" + name), '\n', absl::SkipWhitespace());
  }

 private:
  std::string folder_;
};

fanout::Service find_profile(const std::string& folder) {
  return fanout::Service("profile", {.security = fanout::Plaintext{},
                                     .resolver = std::make_shared<FileResolver>(folder)});
}

TEST(Guide, AResolverSaysWhereToConnect) {
  const std::string socket = "unix:" + testing::TempDir() + "/nobody";
  file_with("profile", socket + "\n\n");
  fanout::Loop().run([&] {
    const fanout::Service service = find_profile(testing::TempDir());
    const fanout::Proxy<void> connected = service.connect();
    EXPECT_TRUE(absl::IsUnavailable(connected.status()));
  });
  fanout::Loop().run(
      [&] { EXPECT_EQ(FileResolver(testing::TempDir()).resolve("profile"), Strings{socket}); });
}

fanout::ServiceOptions options_with_token(const std::string& path) {
  fanout::ServiceOptions options;
  options.calls.credentials = fanout::BearerToken(
      [path] { return fanout::AccessToken{.value = fanout::read_file(path), .expires_in = 1min}; });
  return options;
}

TEST(Guide, ATokenFileMayEndInANewlineAndIsReadOnce) {
  FakeService service(options_with_token(file_with("token", "first\n")));
  service.on(get_score, [](const UserRequest&) { return Score(); });
  in_virtual_time([&] {
    service.async(get_score, "lijie").wait();
    file_with("token", "second\n");
    service.async(get_score, "lijie").wait();
    fanout::sleep(1min);
    service.async(get_score, "lijie").wait();
  });
  Strings sent;
  for (const auto& call : service.calls()) {
    sent.emplace_back(call.metadata.get("authorization").value_or(""));
  }
  EXPECT_EQ(sent, (Strings{"Bearer first", "Bearer first", "Bearer second"}));
}

fanout::Local<std::string> visitor_token;

TEST(Guide, CredentialsMayComeFromTheCallersLocals) {
  fanout::ServiceOptions options;
  options.calls.credentials = [](std::string_view /*method*/) {
    return fanout::Metadata{{"authorization", "Bearer " + *visitor_token}};
  };
  FakeService service(options);
  service.on(get_score, [](const UserRequest&) { return Score(); });
  in_virtual_time([&] {
    visitor_token = "ann";
    service.async(get_score, "lijie").wait();
  });
  EXPECT_EQ(service.calls().at(0).metadata.get("authorization"), "Bearer ann");
}

}  // namespace
}  // namespace demo
