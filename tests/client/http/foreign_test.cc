// An HttpService against servers that were not made for it, and options that cannot apply.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "fanout/base/compression.h"
#include "fanout/base/retry_after.h"
#include "fanout/client/http_service.h"
#include "fanout/client/testing/fake_http_service.h"
#include "fanout/client/testing/fake_service.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/cache.h"
#include "tests/json/parsed.pb.h"
#include "tests/json/rest.pb.h"
#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Box = parsed::All;
using Code = absl::StatusCode;
using fanout::testing::FakeHttpService;
using fanout::testing::FakeService;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr Method<Box, Box> kPutBox("/test.Boxes/Put");
constexpr auto kGetBox = Method<Box, Box>("/test.Boxes/Get").no_side_effects();

static_assert(!std::is_copy_constructible_v<CallSummary>, "a copy would outlive its call");

std::string message_of(const absl::Status& status) { return std::string(status.message()); }

class ForeignTest : public LoopTest {
 protected:
  void answer(const char* route, const HttpReply& reply) {
    fake_.on(route, [=](const HttpRequest&) { return reply; });
  }

  FakeHttpService fake_;
};

TEST_F(ForeignTest, TimeOutOfRangeFailsOnlyItsOwnCall) {
  answer("GET /bad", {.body = R"({"time": "0001-01-01T00:00:00+01:00"})"});
  answer("GET /good", {.body = R"({"s": "tea"})"});
  run([&] {
    const auto bad = fake_.get<Box>("/bad");
    const auto good = fake_.get<Box>("/good");
    EXPECT_EQ(bad.status().code(), Code::kInternal);
    EXPECT_THAT(message_of(bad.status()), HasSubstr("time"));
    EXPECT_EQ(good->s(), "tea");
  });
}

TEST_F(ForeignTest, CodecThatThrowsFailsOnlyItsOwnCall) {
  answer("GET /x", {.body = R"({"s": "tea"})"});
  run([&] {
    const internal::HttpRoute route{
        "GET", "/x", {}, [](std::string_view) -> absl::StatusOr<internal::OpaqueReply> {
          throw std::runtime_error("out of tea");
        }};
    const auto bad = internal::Access::proxy<void>(
        internal::start_http_call(fake_.binding(), route, {.subject = "/x"}));
    const auto good = fake_.get<Box>("/x");
    EXPECT_THAT(message_of(bad.status()), HasSubstr("could not be decoded"));
    EXPECT_THAT(message_of(bad.status()), HasSubstr("out of tea"));
    EXPECT_EQ(good->s(), "tea");
  });
}

TEST_F(ForeignTest, PutAndPostSendZerosAndPatchOnlyWhatIsSet) {
  for (const char* route : {"PUT /x", "POST /x", "PATCH /x"}) answer(route, {.status = 204});
  run([&] {
    Box box;
    box.set_two_words(0);
    fake_.put(box, "/x").wait();
    fake_.post(box, "/x").wait();
    fake_.patch(box, "/x").wait();
  });
  const std::vector<HttpRequest> requests = fake_.requests();
  ASSERT_EQ(requests.size(), 3U);
  EXPECT_THAT(requests[0].body, HasSubstr(R"("i32":0,)"));
  EXPECT_THAT(requests[0].body, HasSubstr(R"("b":false,)"));
  EXPECT_EQ(requests[1].body, requests[0].body);
  EXPECT_EQ(requests[2].body, R"({"twoWords":0})");
}

TEST_F(ForeignTest, ArrayAtTheTopIsAVector) {
  answer("GET /all", {.body = R"([{"i64": 9007199254740993}, {"s": "b"}])"});
  answer("GET /one", {.body = R"({"s": "a"})"});
  answer("GET /none", {.status = 204});
  fake_.on("PATCH /echo",
           [](const HttpRequest& request) { return HttpReply{.body = request.body}; });
  run([&] {
    const auto all = fake_.get<std::vector<Box>>("/all");
    const auto echoed = fake_.patch<std::vector<Box>>(all, "/echo");
    ASSERT_EQ(echoed->size(), 2U);
    EXPECT_EQ(echoed->front().i64(), 9007199254740993);
    EXPECT_EQ(echoed->back().s(), "b");
    EXPECT_TRUE(fake_.get<std::vector<Box>>("/none").wait().empty());
    EXPECT_THAT(message_of(fake_.get<std::vector<Box>>("/one").status()),
                HasSubstr("not a valid array of parsed.All"));
  });
}

TEST_F(ForeignTest, DeflateIsReadWithOrWithoutItsWrapper) {
  const std::string wrapped = internal::deflate(R"({"s": "tea"})", internal::Wrapper::kZlib);
  run([&] {
    for (const std::string& body : {wrapped, wrapped.substr(2, wrapped.size() - 6)}) {
      answer("GET /x", {200, {{"content-encoding", "deflate"}}, body});
      EXPECT_EQ(fake_.get<Box>("/x").wait().s(), "tea");
    }
  });
}

TEST_F(ForeignTest, FailureKeepsItsStatusThoughItsBodyIsCorrupt) {
  const HttpReply reply{503, {{"content-encoding", "gzip"}}, "Service Unavailable"};
  answer("GET /x", reply);
  run([&] {
    const absl::Status status = fake_.get<Box>("/x").status();
    EXPECT_EQ(status.code(), Code::kUnavailable);
    EXPECT_EQ(http_reply(status), reply);
    EXPECT_EQ(fake_.calls().size(), 2U);
  });
}

TEST_F(ForeignTest, UnknownEncodingIsNamed) {
  answer("GET /x", {200, {{"content-encoding", "br"}}, "\x8b\x05\x80"});
  run([&] {
    EXPECT_THAT(message_of(fake_.get<Box>("/x").status()), HasSubstr(R"(content-encoding "br")"));
    EXPECT_EQ(fake_.request({.target = "/x"}).wait().body, "\x8b\x05\x80");
  });
}

TEST_F(ForeignTest, PlainJsonIsReadWhateverItsEncodingIsCalled) {
  run([&] {
    for (const char* encoding : {"UTF-8", "none", "Identity", ""}) {
      answer("GET /x", {200, {{"content-encoding", encoding}}, R"({"s": "tea"})"});
      EXPECT_EQ(fake_.get<Box>("/x").value_or(Box()).s(), "tea") << encoding;
    }
  });
}

TEST_F(ForeignTest, BodyThatNobodyReadsMayBeCorrupt) {
  answer("POST /x", {201, {{"content-encoding", "gzip"}}, "Created"});
  run([&] {
    EXPECT_EQ(fake_.post(Box(), "/x").status(), absl::OkStatus());
    EXPECT_THAT(message_of(fake_.post<Box>(Box(), "/x").status()), HasSubstr("corrupt"));
  });
}

TEST_F(ForeignTest, EnumThatIsUnspecifiedIsNotSent) {
  answer("POST /x", {.status = 204});
  run([&] {
    fake_.post(rest::GitHubIssue(), "/x").wait();
    fake_.post(rest::StripePayment(), "/x").wait();
  });
  EXPECT_EQ(fake_.requests().at(0).body, R"({"id":"0","stateReason":"NO_REASON","body":""})");
  EXPECT_THAT(fake_.requests().at(1).body, Not(HasSubstr("status")));
}

TEST_F(ForeignTest, CacheCountsTheBodiesOfTheFailuresThatItKeeps) {
  const HttpReply refusal{429, {{"retry-after", "60"}}, std::string(100'000, 'x')};
  answer("GET /{}", refusal);
  run([&] {
    const Cache<int, Box> cache({.max_bytes = 250'000},
                                [&](int key) { return fake_.get<Box>("/{}", key); });
    for (int key = 0; key < 10; ++key) EXPECT_FALSE(cache.get(key).ok());
    const absl::Status kept = cache.get(9).status();
    EXPECT_EQ(fake_.calls().size(), 10U);
    EXPECT_TRUE(http_reply(kept) == refusal);
    EXPECT_THAT(kept.ToString(), Not(HasSubstr("xxx")));
    EXPECT_FALSE(cache.get(0).ok());  // It has made room.
    EXPECT_EQ(fake_.calls().size(), 11U);
  });
}

TEST_F(ForeignTest, FailureCarriesThePauseThatWasAskedFor) {
  answer("GET /x", {429, {{"retry-after", "60"}}});
  FakeService grpc;
  grpc.on(kGetBox, [](const Box&, fanout::testing::FakeCall& call) -> Box {
    call.trailers().add("grpc-retry-pushback-ms", "30000");
    throw Error(absl::UnavailableError("busy"));
  });
  run([&] {
    EXPECT_EQ(internal::retry_after(fake_.get<Box>("/x").status()), 60s);
    EXPECT_EQ(internal::retry_after(grpc.async(kGetBox, Box()).status()), 30s);
  });
}

TEST_F(ForeignTest, OwnLimitsAndParsingDoNotOpenTheBreaker) {
  FakeHttpService http({.calls = {.max_receive_bytes = 20}, .circuit_breaker = BreakerPolicy{}});
  http.on("GET /{}", [](const HttpRequest& request) {
    if (request.target == "/large") return HttpReply{.body = std::string(30, ' ') + "{}"};
    return HttpReply{.body = request.target == "/wrong" ? R"({"i32": "x"})" : "{}"};
  });
  FakeService grpc({.calls = {.max_receive_bytes = 20}, .circuit_breaker = BreakerPolicy{}});
  grpc.on(kGetBox, [](const Box& request) { return request; });
  run([&] {
    Box large;
    large.set_s(std::string(30, 'x'));
    for (int i = 0; i < 20; ++i) {
      EXPECT_EQ(http.get<Box>("/{}", "large").status().code(), Code::kResourceExhausted);
      EXPECT_EQ(http.get<Box>("/{}", "wrong").status().code(), Code::kInternal);
      EXPECT_EQ(grpc.async(kGetBox, large).status().code(), Code::kResourceExhausted);
    }
    EXPECT_TRUE(http.get<Box>("/{}", "fine").status().ok());
    EXPECT_TRUE(grpc.async(kGetBox, Box()).status().ok());
  });
}

TEST_F(ForeignTest, SendOutlivesItsScopeAndLogsAFailure) {
  fake_.on("POST /events/{}", [](const HttpRequest& request) {
    sleep(1s);
    return HttpReply{.status = request.target == "/events/1" ? 204 : 400};
  });
  run([&] {
    {
      Scope scope({.timeout = 1ms});
      fake_.send(Box(), "/events/{}", 1);
      fake_.send({.method = "POST", .target = "/events/secret", .body = "text"});
      scope.cancel();
    }
    sleep(2s);
  });
  const auto calls = fake_.calls();
  ASSERT_EQ(calls.size(), 2U);
  EXPECT_EQ(calls[0].status, absl::OkStatus());
  EXPECT_EQ(calls[0].http.value().headers.get("content-type"), "application/json");
  const std::string logged = take_diagnostic().message;
  EXPECT_THAT(logged, HasSubstr("POST * at fake:0"));
  EXPECT_THAT(logged, HasSubstr("HTTP status 400"));
  EXPECT_THAT(logged, Not(HasSubstr("secret")));
}

TEST_F(ForeignTest, PolicyThatWasAskedForAWriteIsRefused) {
  const CallOptions hedged{.hedge = HedgePolicy{.delay = 1ms}};
  const auto make = [](const ServiceOptions& options) {
    FakeService fake(options);
    fake.on(kPutBox, [](const Box& request) { return request; });
    return fake;
  };
  run([&] {
    for (const CallOptions& options : {hedged, CallOptions{.retry = RetryPolicy{}}}) {
      const FakeService named = make({.methods = {{"test.Boxes/Put", options}}});
      for (const absl::Status& status :
           {make({}).with(options).async(kPutBox, Box()).status(),
            named.async(kPutBox, Box()).status(), fake_.with(options).post(Box(), "/x").status()}) {
        EXPECT_EQ(status.code(), Code::kInvalidArgument);
        EXPECT_THAT(message_of(status), HasSubstr("could run this method twice"));
      }
      EXPECT_TRUE(named.calls().empty());
    }
    // A default is for those of its methods that may be repeated.
    EXPECT_TRUE(make({.calls = hedged}).async(kPutBox, Box()).status().ok());
    EXPECT_TRUE(make({.methods = {{"test.Boxes", hedged}}}).async(kPutBox, Box()).status().ok());
    EXPECT_TRUE(make({}).with(hedged).async(kPutBox.idempotent(), Box()).status().ok());
  });
}

TEST_F(ForeignTest, OptionOfTheOtherProtocolIsRefused) {
  EXPECT_TRUE(throws("gRPC needs HTTP/2",
                     [] { Service("127.0.0.1:1", {.http_version = HttpVersion::kHttp1}); }));
  EXPECT_TRUE(throws("health_check", [] {
    HttpService("http://127.0.0.1:1",
                {.service_config = R"({"healthCheckConfig": {"serviceName": ""}})"});
  }));
}

}  // namespace
}  // namespace fanout::test
