// What an HttpService does above the wire, against its fake.

#include <google/protobuf/struct.pb.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "fanout/base/compression.h"
#include "fanout/client/bearer_token.h"
#include "fanout/client/deduplicate.h"
#include "fanout/client/http_service.h"
#include "fanout/client/testing/fake_http_service.h"
#include "fanout/client/testing/fake_service.h"
#include "fanout/loop/metrics.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/trace_scope.h"
#include "fanout/trace/views.h"
#include "tests/json/parsed.pb.h"
#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Box = parsed::All;
using Code = absl::StatusCode;
using fanout::testing::FakeHttpService;
using fanout::testing::FakeService;

constexpr auto kGetBox = Method<Box, Box>("/test.Boxes/Get").no_side_effects();

Box box(const std::string& text) {
  Box made;
  made.set_s(text);
  return made;
}

Box echo_target(const HttpRequest& request) { return box(request.target); }

// Answers with each of `replies` in turn, and then goes on with the last.
auto in_turn(std::vector<HttpReply> replies) {
  return [replies = std::move(replies), next = std::size_t{0}](const HttpRequest&) mutable {
    return replies[std::min(next++, replies.size() - 1)];
  };
}

class HttpServiceTest : public LoopTest {
 protected:
  FakeHttpService fake_;
};

TEST_F(HttpServiceTest, HolesArePercentEncoded) {
  run([&] {
    fake_.on("GET /a/{}/b", echo_target);
    const auto target = [&](const auto& value) {
      return fake_.get<Box>("/a/{}/b?q={}", value, value).wait().s();
    };
    EXPECT_EQ(target("x/y?z#@:\r\n%é"),
              "/a/x%2Fy%3Fz%23%40%3A%0D%0A%25%C3%A9/b"
              "?q=x%2Fy%3Fz%23%40%3A%0D%0A%25%C3%A9");
    EXPECT_EQ(target(std::string("v1..2")), "/a/v1..2/b?q=v1..2");
    EXPECT_EQ(target("%2e%2e"), "/a/%252e%252e/b?q=%252e%252e");
    EXPECT_EQ(target(-7), "/a/-7/b?q=-7");
    EXPECT_EQ(target(0.1), "/a/0.1/b?q=0.1");
    EXPECT_EQ(target(true), "/a/true/b?q=true");
    EXPECT_EQ(fake_.get<Box>("/a/n{}/b?q={}&r={}", "", "", "..").wait().s(), "/a/n/b?q=&r=..");
  });
}

TEST_F(HttpServiceTest, HoleCannotChangeTheRestOfThePath) {
  run([&] {
    for (const char* value : {"", ".", "..", "/", "../admin", "a/../..", "..\\x", "./"}) {
      EXPECT_EQ(fake_.del("/users/{}/orders", value).status().code(), Code::kInvalidArgument);
      EXPECT_EQ(fake_.del("/users/{}", value).status().code(), Code::kInvalidArgument);
    }
    EXPECT_FALSE(fake_.del("/users/{}{}/orders", ".", ".").ok());
    EXPECT_FALSE(fake_.del("/users/{}.{}", "", ".").ok());
    EXPECT_TRUE(fake_.calls().empty());
  });
}

TEST_F(HttpServiceTest, BadUrlsAndRequestsAreRefused) {
  EXPECT_TRUE(throws("no query", [] { HttpService("http://a/v1?key=secret"); }));
  EXPECT_TRUE(throws("percent-encoded", [] { HttpService("http://a/v 1"); }));
  EXPECT_EQ(thrown_by([] { HttpService("http://me:secret@a/"); }).find("secret"),
            std::string::npos);
  run([&] {
    for (const HttpRequest& bad : std::vector<HttpRequest>{
             {.method = "GET /"},
             {.method = "CONNECT"},
             {.target = "http://other/"},
             {.target = "/a b"},
             {.target = "/a\r\nx: y"},
             {.headers = {{"a", "b\r\nc: d"}}},
             {.headers = {{"a-bin", "b\r\nc: d"}}},
             {.headers = {{"a b", "c"}}},
             {.headers = {{"Content-Length", "5"}}},
             {.headers = {{"Host", "other"}}},
         }) {
      EXPECT_EQ(fake_.request(bad).status().code(), Code::kInvalidArgument);
    }
    EXPECT_TRUE(fake_.calls().empty());
  });
}

TEST_F(HttpServiceTest, BodiesAndHolesMayBeProxies) {
  run([&] {
    fake_.on("PATCH /boxes/{}/{}", [](const HttpRequest& r) { return box(r.target + r.body); });
    const Proxy<Box> body = value_in(5, 0).then([](int) { return box("tea"); });
    const auto call =
        fake_.patch<Box>(body, "/boxes/{}/{}", value_in(10, 4), std::string("copied"));
    EXPECT_EQ(call->s(), R"(/boxes/4/copied{"s":"tea"})");
    EXPECT_EQ(elapsed(), 10);
    EXPECT_TRUE(throws("no id", [&] { *fake_.get<Box>("/boxes/{}", failure_in(1, "no id")); }));
    EXPECT_EQ(fake_.requests().size(), 1U);
  });
}

TEST_F(HttpServiceTest, StatusBecomesACodeAndKeepsItsReply) {
  run([&] {
    for (const auto& [status, code] : {std::pair{302, Code::kFailedPrecondition},
                                       {400, Code::kInvalidArgument},
                                       {401, Code::kUnauthenticated},
                                       {403, Code::kPermissionDenied},
                                       {404, Code::kNotFound},
                                       {409, Code::kAborted},
                                       {429, Code::kResourceExhausted},
                                       {500, Code::kInternal},
                                       {503, Code::kUnavailable},
                                       {504, Code::kDeadlineExceeded}}) {
      const HttpReply reply{status, {{"location", "http://a:1/"}, {"x", ""}}, "why\n\nnot"};
      fake_.on("GET /x", in_turn({reply}));
      const absl::Status failure = fake_.get<Box>("/x").status();
      EXPECT_EQ(failure.code(), code);
      EXPECT_EQ(http_reply(failure), reply);
      EXPECT_EQ(*fake_.request({.target = "/x"}), reply);
    }
    EXPECT_EQ(http_reply(absl::NotFoundError("")), std::nullopt);
  });
}

TEST_F(HttpServiceTest, EachStatusKeepsItsOwnReplyAfterItsCallAndLoopHaveGone) {
  std::vector<absl::Status> failures;
  run([&] {
    fake_.on("GET /{}",
             [](const HttpRequest& request) { return HttpReply{404, {}, request.target}; });
    for (const int id : {0, 1}) failures.push_back(fake_.get<Box>("/{}", id).status());
  });
  EXPECT_EQ(http_reply(failures[0]).value().body, "/0");
  EXPECT_EQ(http_reply(failures[1]).value().body, "/1");

  // A status that was rebuilt from its text, as in another process, finds nobody else's reply.
  absl::Status rebuilt = absl::NotFoundError("");
  failures[0].ForEachPayload([&](absl::string_view type, const absl::Cord& payload) {
    const std::string text(payload);
    rebuilt.SetPayload(type, absl::Cord(absl::string_view(text)));
  });
  EXPECT_EQ(http_reply(rebuilt), std::nullopt);
}

TEST_F(HttpServiceTest, OptionsForANameThatNoCallCouldHaveAreRefused) {
  const auto make = [](const char* name) {
    return HttpService("http://127.0.0.1:1", {.methods = {{name, {.timeout = 1s}}}});
  };
  for (const char* name : {"GET /a/{id}", "GET /a/{} ", "GTE /a", "HEAD /a", "PURGE *", "GET"}) {
    EXPECT_TRUE(throws(name, [&] { make(name); }));
  }
  for (const char* name : {"GET /a/{}?b={}", "PATCH ", "HEAD *", "OTHER *"}) {
    EXPECT_NO_THROW(make(name)) << name;
  }
}

TEST_F(HttpServiceTest, TypedRepliesAreJsonOrSayWhatTheyAre) {
  run([&] {
    const auto answering = [&](HttpReply reply) -> const HttpService& {
      fake_.on("GET /x", in_turn({reply}));
      fake_.on("POST /x", in_turn({reply}));
      return fake_;
    };
    const auto error_for = [&](const HttpReply& reply) {
      return thrown_by([&] { *answering(reply).get<Box>("/x"); });
    };
    EXPECT_EQ(answering({.body = R"({"new":[1],"s":"a"})"}).get<Box>("/x").wait().s(), "a");
    EXPECT_EQ(answering({.status = 204}).get<Box>("/x").wait().s(), "");
    EXPECT_TRUE(answering({.status = 201}).post<Box>(Box(), "/x").ok());
    EXPECT_TRUE(answering({.body = "OK"}).post(Box(), "/x").ok());
    EXPECT_TRUE(answering({.body = "[1]"}).get<google::protobuf::Value>("/x").ok());
    EXPECT_TRUE(contains(error_for({}), "no body"));
    EXPECT_TRUE(contains(error_for({.body = R"({"i32":"x"})"}),
                         R"(not a valid parsed.All: expected a number in field "i32")"));
    EXPECT_TRUE(contains(error_for({.body = "\n<!DOCTYPE html>"}), "200 with an HTML page"));
    EXPECT_TRUE(contains(error_for({502, {{"content-type", "text/html"}}, "<h1>"}),
                         "502 with an HTML page, perhaps a proxy's"));
    EXPECT_TRUE(contains(error_for({301, {{"location", "/y"}}}), "redirects are not followed"));
  });
}

TEST_F(HttpServiceTest, OnlyRepeatableMethodsAreRetried) {
  run([&] {
    for (const std::string method : {"GET", "HEAD", "PUT", "DELETE", "POST", "PATCH", "PURGE"}) {
      FakeHttpService fake;
      fake.on(method + " /", in_turn({{.status = 503}, {}}));
      const bool is_write = method.starts_with('P') && method != "PUT";
      EXPECT_EQ(fake.request({.method = method}).wait().status, is_write ? 503 : 200) << method;
    }
  });
}

TEST_F(HttpServiceTest, RetryAfterIsObeyedWithinTheDeadline) {
  run([&] {
    const auto after = [&](int status, const Metadata& headers) {
      FakeHttpService fake;
      fake.on("GET /x", in_turn({{status, headers}, {.body = "{}"}}));
      const int start = elapsed();
      const bool ok = fake.get<Box>("/x").ok();
      return std::pair(ok, elapsed() - start);
    };
    EXPECT_EQ(after(503, {{"retry-after", "2"}}), std::pair(true, 2000));
    EXPECT_EQ(after(429, {{"retry-after", "3"}}), std::pair(true, 3000));
    EXPECT_EQ(after(429, {{"date", "Sun, 06 Nov 1994 08:49:37 GMT"},
                          {"retry-after", "Sun, 06 Nov 1994 08:49:41 GMT"}}),
              std::pair(true, 4000));
    EXPECT_EQ(after(503, {{"retry-after", "11"}}), std::pair(false, 0));
    EXPECT_EQ(after(503, {{"retry-after", "99999999999999999999"}}), std::pair(false, 0));
    EXPECT_EQ(after(429, {}), std::pair(false, 0));
    EXPECT_EQ(after(404, {{"retry-after", "1"}}), std::pair(false, 0));
    fake_.on("POST /x", in_turn({{503, {{"retry-after", "1"}}}, {}}));
    EXPECT_FALSE(fake_.post(Box(), "/x").ok());
  });
}

TEST_F(HttpServiceTest, HedgesAndMethodOptionsApply) {
  run([&] {
    FakeHttpService fake({.methods = {{"GET /boxes/{}", {.hedge = HedgePolicy{.delay = 20ms}}}}},
                         2);
    fake.on("GET /boxes/{}", [&](const HttpRequest&) {
      sleep(fake.calls().size() == 1 ? 5s : 1ms);
      return box("fast");
    });
    EXPECT_EQ(fake.get<Box>("/boxes/{}", 1).wait().s(), "fast");
    EXPECT_EQ(elapsed(), 21);
    EXPECT_NE(fake.calls().at(0).replica, fake.calls().at(1).replica);
  });
}

TEST_F(HttpServiceTest, InterceptorsAndCompressionApply) {
  struct Signer : Interceptor {
    void before(std::string_view method, Metadata& metadata) override {
      metadata.add("x-signed", std::string(method));
    }
    void after(const CallSummary& call) noexcept override {
      status = call.headers.get(":status").value_or("");
    }
    std::string status;
  };
  run([&] {
    const auto signer = std::make_shared<Signer>();
    const FakeHttpService fake(
        {.calls = {.compression = Compression::kGzip}, .interceptors = {signer}});
    EXPECT_FALSE(fake.patch(box("tea"), "/boxes/{}", 1).ok());
    EXPECT_EQ(signer->status, "404");
    const HttpRequest request = fake.requests().at(0);
    EXPECT_EQ(request.headers.get("x-signed"), "PATCH /boxes/{}");
    EXPECT_EQ(request.headers.get("content-encoding"), "gzip");
    EXPECT_EQ(internal::inflate(request.body, 100).value(), R"({"s":"tea"})");
  });
}

TEST_F(HttpServiceTest, OptionsThatAreOnlyForGrpcAreRefused) {
  EXPECT_TRUE(throws("health_check", [] { HttpService("http://a", {.health_check = ""}); }));
  EXPECT_TRUE(
      throws("GET /a/{}", [] { HttpService("http://a", {.methods = {{"pkg.Boxes", {}}}}); }));
}

TEST_F(HttpServiceTest, OnlyIdenticalReadsAreShared) {
  run([&] {
    fake_.on("GET /{}", echo_target);
    const Deduplicate deduplicate;
    const auto one = fake_.get<Box>("/{}", 1);
    const auto same = fake_.get<Box>("/{}", 1);
    const auto other = fake_.get<Box>("/{}", 2);
    const auto raw = fake_.request({.target = "/1"});
    const auto other_raw = fake_.request({.target = "/2"});
    EXPECT_EQ(one->s() + same->s() + other->s(), "/1/1/2");
    EXPECT_NE(raw->body, other_raw->body);
    EXPECT_EQ(fake_.calls().size(), 4U);
  });
}

TEST_F(HttpServiceTest, ScopeMetadataIsForwardedOnlyAsListed) {
  run([&] {
    const Metadata all = {{"authorization", "alice"}, {"traceparent", "t"}, {"x-locale", "fr"}};
    const Scope scope({.metadata = all});
    const auto sent = [](auto fake) {
      if constexpr (std::is_same_v<decltype(fake), FakeService>) {
        EXPECT_FALSE(fake.async(kGetBox, Box()).ok());
      } else {
        EXPECT_FALSE(fake.template get<Box>("/").ok());
      }
      return fake.calls().at(0).metadata;
    };
    ServiceOptions listed;
    listed.forwarded_metadata = {{"X-Locale"}};
    EXPECT_EQ(sent(FakeHttpService()), (Metadata{{"traceparent", "t"}}));
    EXPECT_EQ(sent(FakeService()), all);
    EXPECT_EQ(sent(FakeHttpService(listed)), (Metadata{{"x-locale", "fr"}}));
    EXPECT_EQ(sent(FakeService(listed)), (Metadata{{"x-locale", "fr"}}));
  });
}

TEST_F(HttpServiceTest, NoErrorTraceOrMetricHoldsAHoleOrAToken) {
  enable_metrics();
  run([&] {
    fake_.on("GET /missing/{}", [](const HttpRequest& request) {
      return HttpReply{404, {{"location", request.target}}, request.target};
    });
    fake_.on("GET /wrong/{}",
             [](const HttpRequest&) { return HttpReply{.body = R"({"b":"secret"})"}; });
    const auto service =
        fake_.with({.credentials = BearerToken([] { return AccessToken{"secret"}; })});
    const TraceScope scope;
    std::string shown = thrown_by([&] { *service.get<Box>("/missing/{}", "secret"); });
    shown += thrown_by([&] { *service.get<Box>("/wrong/{}", "secret"); });
    shown += thrown_by([&] { *service.get<Box>("/wrong/{}", "../secret"); });
    shown += thrown_by([&] { *service.request({.target = "/secret key"}); });
    shown += service.get<Box>("/missing/{}", "secret").status().ToString();
    shown += to_text(scope.snapshot()) + to_chrome_json(scope.snapshot()) + metrics_text();
    EXPECT_TRUE(contains(shown, "GET /missing/{} at fake"));
    EXPECT_TRUE(contains(shown, R"(method="GET /missing/{}")"));
    EXPECT_EQ(shown.find("secret"), std::string::npos) << shown;
  });
}

class BearerTokenTest : public HttpServiceTest {
 protected:
  BearerTokenTest() {
    fake_.on("GET /", [this](const HttpRequest& request) {
      const std::string token(request.headers.get("authorization").value());
      sleep(token == revoked_ ? delay_ += 100ms : 0ms);
      return HttpReply{token == revoked_ ? 401 : 200, {}, token};
    });
  }

  std::string sent() const { return service_.request({}).wait().body; }

  int fetches_ = 0;
  bool down_ = false;
  std::string revoked_;
  Duration delay_{};
  const BearerToken token_{[this] {
    sleep(10ms);
    if (down_) throw Error(absl::UnavailableError("down"));
    return AccessToken{std::to_string(++fetches_) + "\n", 100s};
  }};
  const HttpService service_ = fake_.with({.credentials = token_});
};

TEST_F(BearerTokenTest, OneFetchServesAllAndIsRenewedBeforeItExpires) {
  run([&] {
    std::vector<Proxy<HttpReply>> calls(100);
    for (auto& call : calls) call = service_.request({});
    for (const auto& call : calls) EXPECT_EQ(call->body, "Bearer 1");
    sleep(74s);
    EXPECT_EQ(sent(), "Bearer 1");
    sleep(1s);
    EXPECT_EQ(fetches_, 1);
    EXPECT_EQ(sent(), "Bearer 1");
    EXPECT_EQ(elapsed(), 75'010);
    sleep(1s);
    EXPECT_EQ(sent(), "Bearer 2");
    sleep(95s);
    EXPECT_EQ(sent(), "Bearer 3");
  });
}

TEST_F(BearerTokenTest, IsRenewedOnceAfterUnauthenticated) {
  run([&] {
    revoked_ = "Bearer 1";
    const auto early = service_.get<Box>("/");
    const auto late = service_.get<Box>("/");
    EXPECT_EQ(early.status().code(), Code::kUnauthenticated);
    EXPECT_EQ(sent(), "Bearer 2");
    EXPECT_FALSE(late.ready());
    EXPECT_FALSE(late.ok());
    EXPECT_EQ(sent(), "Bearer 2");

    FakeService grpc({.calls = {.credentials = token_}});
    grpc.fail(kGetBox, absl::UnauthenticatedError("revoked"));
    EXPECT_FALSE(grpc.async(kGetBox, Box()).ok());
    EXPECT_EQ(sent(), "Bearer 3");
  });
}

TEST_F(BearerTokenTest, FailedFetchFailsTheCallUnsent) {
  run([&] {
    down_ = true;
    EXPECT_TRUE(throws("down", [&] { sent(); }));
    EXPECT_TRUE(fake_.calls().empty());
    down_ = false;
    EXPECT_EQ(sent(), "Bearer 1");
  });
}

}  // namespace
}  // namespace fanout::test
