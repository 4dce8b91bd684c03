// Request bodies in each encoding, charset and style of quoting.

#include <gmock/gmock.h>
#include <google/protobuf/struct.pb.h>
#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "fanout/base/compression.h"
#include "fanout/web/json.h"
#include "fanout/web/testing/fetch.h"

namespace fanout::web {
namespace {

using fanout::internal::deflate;
using fanout::internal::gzip;
using fanout::internal::Wrapper;
using testing::Fetched;

constexpr const char* kUrlEncoded = "application/x-www-form-urlencoded";
constexpr const char* kMultipart = "multipart/form-data; boundary=b";

Request post(const std::string& type, const std::string& body, const std::string& coding = "",
             const std::string& path = "/") {
  Request request("POST", path);
  request.add_header("Content-Type", type);
  request.add_header("Content-Encoding", coding);
  request.append_body(body);
  return request;
}

std::string part(const std::string& parameters, const std::string& bytes) {
  return "--b\r\nContent-Disposition: form-data; " + parameters + "\r\n\r\n" + bytes + "\r\n";
}

// The field "a", or else the name of the file "a", or else the status of the refusal.
std::string read(const Request& request) {
  try {
    return request.form("a") + request.file("a").value_or(UploadedFile()).filename;
  } catch (const HttpError& error) {
    return std::to_string(error.status());
  }
}

std::string read_parts(const std::string& parts) { return read(post(kMultipart, parts + "--b--")); }

TEST(Uploads, HaveTheFilenameThatWasMeant) {
  for (const auto& [sent, meant] : std::vector<std::pair<std::string, std::string>>{
           {R"(filename="=?utf-8?B?6Iy2LnR4dA==?="; filename*=utf-8''%E8%8C%B6.txt)", "茶.txt"},
           {R"(filename="=?utf-8?B?6Iy2LnR4dA==?=")", "茶.txt"},
           {R"(filename*=UTF-8'zh'%E8%8C%B6+%2522; filename=x)", "茶+%22"},
           {R"(filename*="iso-8859-1''caf%E9")", "café"},
           {R"(filename="=?utf-8?B?=")", "=?utf-8?B?="},
           {R"(filename="a\\\"b.txt")", R"(a\"b.txt)"},
           {R"(filename="a\";b.txt")", R"(a";b.txt)"},
           {R"(filename="a\\")", R"(a\)"},
           {R"(filename="a\"; x="y")", R"(a\)"},
           {R"(filename="\\host\a.txt")", R"(\\host\a.txt)"},
           {R"(filename="a\b\"c")", R"(a\b"c)"},
           {R"(filename*=tea.txt)", "400"},
           {R"(filename*=klingon''a)", "415"},
           {R"(filename*0*=utf-8''a; filename*1*=b)", "415"}}) {
    EXPECT_EQ(read_parts(part("name=a; " + sent, "x")), meant) << sent;
  }
  EXPECT_EQ(post(kMultipart, part(R"(name="=?utf-8?B?6Iy2?=")", "x") + "--b--").form("茶"), "x");
}

TEST(Forms, AreReadInTheCharsetThatTheyDeclare) {
  const auto field = [](const std::string& charset, const std::string& bytes) {
    return part("name=a\r\nContent-Type: text/plain; charset=" + charset, bytes);
  };
  EXPECT_EQ(read_parts(field("ISO-8859-1", "caf\xe9")), "café");
  EXPECT_EQ(read_parts(field("\"Shift_JIS\"", "\x92\x83")), "茶");
  EXPECT_EQ(read_parts(field("utf-16le", "\x36\x83")), "茶");
  EXPECT_EQ(read_parts(field("Shift_JIS", "\x92")), "415");
  EXPECT_EQ(read_parts(field("windows-9999", "a")), "415");
  EXPECT_EQ(read_parts(field("latin1//IGNORE", "a")), "415");

  const std::string declaration = part("name=_charset_", "windows-1252");
  EXPECT_EQ(read_parts(part("name=a", "\x80") + declaration), "€");
  EXPECT_EQ(read_parts(declaration + part("name=a; filename=\x80", "x")), "€");
  EXPECT_EQ(read_parts(declaration + field("utf-8", "€")), "€");
  EXPECT_EQ(post(kUrlEncoded + std::string("; charset=ISO-8859-1"), "%E9=caf%E9").form("é"),
            "café");
  EXPECT_EQ(read(post(kUrlEncoded, "a=%92%83&_charset_=Shift_JIS")), "茶");
  EXPECT_EQ(read(post(kUrlEncoded, "no_charset_=x&a=%C3%A9")), "é");
  EXPECT_EQ(read(post(kMultipart + std::string("; charset=ISO-8859-1"),
                      part("name=a", "caf\xe9") + "--b--")),
            "café");
  EXPECT_EQ(read_parts(field("ASCII", "a")), "a");
}

TEST(Forms, APartThatIsEncodedIsRefusedAndNotMisread) {
  EXPECT_EQ(read_parts(part("name=a\r\nContent-Transfer-Encoding: 8BIT", "x")), "x");
  EXPECT_EQ(read_parts(part("name=a\r\nContent-Transfer-Encoding: base64", "eA==")), "415");
  EXPECT_EQ(read_parts(part("name=a\r\nContent-Encoding: gzip", gzip("x"))), "415");
}

TEST(CompressedBodies, AreDecodedOrRefused) {
  EXPECT_EQ(read(post(kUrlEncoded, gzip("a=1"), "GZIP")), "1");
  EXPECT_EQ(read(post(kUrlEncoded, deflate("a=1", Wrapper::kZlib), "identity, deflate")), "1");
  EXPECT_EQ(read(post(kMultipart, gzip(part("name=a", "1") + "--b--"), "x-gzip")), "1");
  EXPECT_EQ(read(post(kUrlEncoded, "", "gzip")), "");
  EXPECT_EQ(read(post(kUrlEncoded, "a=1", "br")), "415");
  EXPECT_EQ(read(post(kUrlEncoded, gzip(gzip("a=1")), "gzip, gzip")), "415");
  EXPECT_EQ(read(post(kUrlEncoded, gzip("a=1").substr(0, 12), "gzip")), "400");
  EXPECT_EQ(post(kUrlEncoded, gzip("a=1"), "gzip").body(), gzip("a=1"));
}

TEST(CompressedBodies, OfJsonAreDecodedOrRefusedToo) {
  Router router;
  router.post("/", [](const Request& request, Page& page) {
    page.html("{}", read_json<google::protobuf::Value>(request).string_value());
  });
  const auto send = [&](const std::string& json, const char* coding) {
    return testing::fetch(router, post("application/json", gzip(json), coding));
  };
  EXPECT_EQ(send("\"tea\"", "gzip").body(), "tea");
  EXPECT_EQ(send("\"tea\"", "br").status, 415);
  EXPECT_EQ(send(std::string(2 << 20, ' '), "gzip").status, 413);
}

TEST(CompressedBodies, KeepToTheLimitOfTheirRoute) {
  Router router({.max_decoded_body_bytes = 100});
  const Handler handler = [](const Request& request, Page& page) {
    page.html("{}", request.form("a"));
  };
  router.post("/", handler);
  router.post("/large", handler, {.max_body_bytes = 1000});
  const auto send = [&](const char* path, std::size_t size, const char* coding = "gzip") {
    return testing::fetch(router, post(kUrlEncoded, gzip(std::string(size, 'x')), coding, path));
  };
  EXPECT_EQ(send("/", 100).status, 200);
  EXPECT_EQ(send("/", 101).status, 413);
  EXPECT_EQ(send("/large", 1000).status, 200);
  EXPECT_EQ(send("/large", 1001).status, 413);
  const Fetched refused = send("/", 1, "zstd");
  EXPECT_EQ(refused.status, 415);
  EXPECT_EQ(refused.headers.get("Accept-Encoding"), "gzip, deflate");
}

}  // namespace
}  // namespace fanout::web
