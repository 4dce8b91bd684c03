// The bytes of gRPC, gRPC-Web and Connect, as their specifications give them.

#include <absl/strings/escaping.h>
#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <utility>

#include "fanout/base/compression.h"
#include "fanout/loop/scope.h"
#include "fanout/web/cross_origin.h"
#include "fanout/web/testing/fetch.h"
#include "fanout/web/url.h"
#include "tests/rpc/support.h"
#include "tests/web/support/http.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using web::testing::Fetched;
using Pairs = web::testing::FetchOptions::Pairs;

// The id "a", as a request and as a reply.
constexpr char kMessage[] = "\n\1a";

std::string framed(const std::string& message, char flags = 0) {
  return std::string{flags, 0, 0, static_cast<char>(message.size() >> 8),
                     static_cast<char>(message.size())} +
         message;
}

class Protocols : public ::testing::Test {
 protected:
  Protocols() { serve_probe(router_, {.max_body_bytes = 5000}); }

  Fetched post(const std::string& method, const std::string& type, const std::string& body,
               Pairs headers = {}) const {
    headers.emplace_back("Content-Type", "application/" + type);
    web::Request request = web::testing::make_request("/probe.Probe/" + method,
                                                      {.method = "POST", .headers = headers});
    request.append_body(body);
    return web::testing::fetch(router_, std::move(request));
  }

  // The status of a gRPC call that fails before its first reply.
  std::string refusal(const std::string& method, const std::string& body,
                      Pairs headers = {}) const {
    const Fetched got = post(method, "grpc", body, std::move(headers));
    EXPECT_EQ(got.status, 200);
    EXPECT_EQ(got.body(), "");
    return std::string(got.headers.get("grpc-status"))
        .append(" ")
        .append(got.headers.get("grpc-message"));
  }

  LogLines log_;
  web::Router router_;
};

TEST_F(Protocols, ConnectSendsBareMessages) {
  const Fetched json = post("Read", "JSON; charset=utf-8", R"({"id":"a","newer":1})");
  EXPECT_EQ(json.status, 200);
  EXPECT_EQ(json.headers.get("Content-Type"), "application/json");
  EXPECT_EQ(json.body(), R"({"id":"a"})");
  EXPECT_EQ(post("Read", "proto", kMessage).body(), kMessage);
  EXPECT_EQ(post("Read", "proto", "").status, 200);
}

TEST_F(Protocols, ConnectTakesAReadByGet) {
  const auto get = [&](const std::string& target) { return web::testing::fetch(router_, target); };
  EXPECT_EQ(
      get("/probe.Probe/Read?encoding=json&message=" + web::url_encode(R"({"id":"a"})")).body(),
      R"({"id":"a"})");
  EXPECT_EQ(get("/probe.Probe/Read?connect=v1&base64=1&encoding=proto&message=CgFh").body(),
            kMessage);
  EXPECT_EQ(get("/probe.Probe/Read").status, 415);
  serve_rpc(router_, rpc::write, [](const probe::Request&) { return probe::Reply(); });
  EXPECT_EQ(get("/probe.Probe/Write?encoding=json&message={}").status, 405);
}

TEST_F(Protocols, ConnectFailsWithHttpsStatusAndJson) {
  serve_rpc(router_, rpc::write, [](const probe::Request&, web::RpcCall& call) -> probe::Reply {
    call.send_headers({{"early", "1"}});
    call.trailers().add("cost-bin", "\xff");
    throw Error(web::with_detail(absl::AlreadyExistsError("a \"b\""), reply_with("a")));
  });
  const Fetched got = post("Write", "proto", "");
  EXPECT_EQ(got.status, 409);
  EXPECT_EQ(got.headers.get("Content-Type"), "application/json");
  EXPECT_EQ(got.headers.get("early"), "1");
  EXPECT_EQ(got.headers.get("trailer-cost-bin"), "/w");
  EXPECT_EQ(got.body(), R"({"code":"already_exists","message":"a \"b\"",)"
                        R"("details":[{"type":"probe.Reply","value":"CgFh"}]})");
}

TEST_F(Protocols, AConnectStreamEndsWithItsStatusAndTrailers) {
  EXPECT_EQ(post("Upload", "connect+json", framed("{}") + framed("{}")).body(),
            framed(R"({"number":2})") + framed("{}", 2));
  const Fetched got = post("Download", "connect+json",
                           framed(R"({"count":1,"code":1,"trailers":[{"key":"k","value":"dg"}]})"));
  EXPECT_EQ(got.status, 200);
  EXPECT_EQ(got.body(),
            framed(R"({"number":1})") +
                framed(R"({"error":{"code":"canceled","message":""},"metadata":{"k":["v"]}})", 2));
}

TEST_F(Protocols, GrpcWebHasItsTrailersInTheBody) {
  const std::string success = framed("grpc-status: 0\r\n", '\x80');
  EXPECT_EQ(post("Read", "grpc-web+proto", framed(kMessage)).body(), framed(kMessage) + success);
  EXPECT_EQ(post("Read", "grpc-web+json", framed(R"({"code":5,"message":"é"})")).body(),
            framed("grpc-status: 5\r\ngrpc-message: %C3%A9\r\n", '\x80'));

  // Padding may come anywhere, and the base64 tool ends its lines.
  const std::string request = framed(kMessage);
  const std::string text =
      absl::Base64Escape(request.substr(0, 4)) + absl::Base64Escape(request.substr(4)) + "\n";
  EXPECT_EQ(post("Read", "grpc-web-text", text).body(),
            absl::Base64Escape(request) + absl::Base64Escape(success));
}

TEST_F(Protocols, AnotherOriginReadsRepliesAndFailures) {
  router_.use(web::cors({.origins = {"https://app.example"}}));
  const Pairs origin = {{"Origin", "https://app.example"}};
  const Fetched preflight = web::testing::fetch(
      router_, "/probe.Probe/Read",
      {.method = "OPTIONS",
       .headers = {origin[0],
                   {"Access-Control-Request-Method", "POST"},
                   {"Access-Control-Request-Headers", "content-type,x-grpc-web"}}});
  EXPECT_EQ(preflight.status, 204);
  for (const Fetched& got :
       {preflight, post("Read", "json", "{}", origin), post("Read", "json", "{", origin),
        post("Download", "grpc-web+json", framed(R"({"count":1})"), origin)}) {
    EXPECT_EQ(got.headers.get("Access-Control-Allow-Origin"), "https://app.example");
  }
}

TEST_F(Protocols, OtherContentTypesGetHttpsOwnRefusal) {
  EXPECT_EQ(post("Read", "x-www-form-urlencoded", "id=a").status, 415);
  EXPECT_EQ(post("Read", "connect+json", framed("{}")).status, 415);
  EXPECT_EQ(post("Download", "json", "{}").status, 415);
}

TEST_F(Protocols, RepliesAreCompressedIfTheRequestWasOrABrowserAsks) {
  const Fetched grpc =
      post("Read", "grpc", framed(internal::gzip(kMessage), 1), {{"grpc-encoding", "gzip"}});
  EXPECT_EQ(grpc.headers.get("grpc-encoding"), "gzip");
  EXPECT_EQ(grpc.body().at(0), 1);
  EXPECT_EQ(gunzip(grpc.body().substr(5)), std::string(kMessage) + "P\1");
  EXPECT_EQ(post("Read", "grpc", framed(kMessage), {{"grpc-accept-encoding", "gzip"}}).body(),
            framed(kMessage));

  const std::string large = R"({"id":")" + std::string(2000, 'a') + R"("})";
  const Fetched connect = post("Read", "json", large, {{"Accept-Encoding", "gzip, br"}});
  EXPECT_EQ(connect.headers.get("Content-Encoding"), "gzip");
  EXPECT_EQ(gunzip(connect.body()), large);
  EXPECT_EQ(post("Read", "json", large).body(), large);
}

TEST_F(Protocols, ABadRequestIsToldWhyAndIsNotLogged) {
  const std::string good = framed(kMessage);
  const Pairs gzipped = {{"grpc-encoding", "gzip"}};
  const std::pair<std::string, std::string> cases[] = {
      {refusal("Read", ""), "12 This method takes a message"},
      {refusal("Read", good + good), "12 This method takes one message"},
      {refusal("Read", good.substr(0, 6)), "3 The request ends in the middle"},
      {refusal("Read", "not framed"), "3 A message has the unknown flag 110"},
      {refusal("Read", framed("\n\5a")), "3 The request is not a valid probe.Request"},
      {refusal("Upload", good + std::string("\0\xff\xff\xff\xff", 5)),
       "8 A message of 4294967295 bytes exceeds max_body_bytes (5000)"},
      {refusal("Read", framed("x", 1)), "3 A message is compressed, but"},
      {refusal("Read", framed("\x1f\x8bx", 1), gzipped),
       "3 The request's compressed body is corrupt"},
      {refusal("Read", framed(internal::gzip(std::string(5001, 'x')), 1), gzipped),
       "8 The request's body is over 5000 bytes, decompressed"},
      {refusal("Read", framed("x", 1), {{"grpc-encoding", "snappy"}}), "12 Send the body plain"},
      {refusal("Read", good, {{"grpc-timeout", "1s"}}), "3 grpc-timeout is malformed"},
  };
  for (const auto& [got, start] : cases) EXPECT_TRUE(got.starts_with(start)) << got;
  EXPECT_NE(post("Read", "json", R"({"count":"x"})").body().find("count"), std::string::npos);
  EXPECT_TRUE(log_.lines().empty());
}

TEST_F(Protocols, ACallersTimeoutOnlyShortensTheRoutes) {
  Duration left{};
  serve_rpc(router_, rpc::write, [&](const probe::Request&) {
    left = current_deadline() - now();
    return probe::Reply();
  });
  post("Write", "grpc", framed(""), {{"grpc-timeout", "1500u"}});
  EXPECT_EQ(left, 1500us);
  post("Write", "json", "{}", {{"Connect-Timeout-Ms", "70"}});
  EXPECT_EQ(left, 70ms);
  post("Write", "grpc", framed(""), {{"grpc-timeout", "99999999H"}});
  EXPECT_EQ(left, 30s);
  EXPECT_TRUE(refusal("Write", framed(""), {{"grpc-timeout", "0n"}}).starts_with("4 "));
  EXPECT_EQ(left, 30s);
}

}  // namespace
}  // namespace fanout::test
