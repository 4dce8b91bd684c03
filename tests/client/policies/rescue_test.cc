// What counts against a replica, and what becomes of a read that is stuck on one.

#include <functional>
#include <string>
#include <string_view>

#include "fanout/client/testing/fake_http_service.h"
#include "tests/client/policies/fixture.h"

namespace fanout::test {
namespace {

using ::testing::Each;
using Blame = LoopTest;
using Rescue = LoopTest;

TEST_F(Blame, OurOwnLimitsAndParsingEjectNobody) {
  using Text = google::protobuf::StringValue;
  using Bytes = google::protobuf::BytesValue;
  static constexpr Method<Number, Bytes> kServed{"/test.Store/Name"};
  static constexpr Method<Number, Text> kMisread{"/test.Store/Name"};
  run([] {
    for (const std::string& odd : {std::string(200, 'x'), std::string("\xff")}) {
      FakeService fake({.calls = {.max_receive_bytes = 100}, .circuit_breaker = BreakerPolicy{}},
                       2);
      fake.on(kServed, [&](const Number& /*request*/, FakeCall& call) {
        Bytes reply;
        reply.set_value(call.replica() == 0 ? odd : "plain");
        return reply;
      });
      EXPECT_EQ(failures_of(40, fake, kMisread), 20);
      EXPECT_THAT(shares(fake, 2), Each(20));
    }
  });
}

TEST_F(Blame, CredentialsThatHangDoNotOpenTheBreaker) {
  run([] {
    FakeService fake({.calls = {.timeout = 100ms}, .circuit_breaker = BreakerPolicy{}});
    fake.on(kGet, echo_after(1ms));
    const auto hang = [](std::string_view /*method*/) {
      sleep(1h);
      return Metadata();
    };
    EXPECT_EQ(failures_of(10, fake.with({.credentials = hang}), kGet), 10);
    EXPECT_TRUE(fake.async(kGet).ok());
  });
}

TEST_F(Blame, AReplicaThatAloneShedsEveryCallLosesThem) {
  run([] {
    FakeService fake({}, 3);
    fake.on(kPut, [](const Number& request, FakeCall& call) {
      if (call.replica() == 0) throw Error(absl::ResourceExhaustedError("busy"));
      return request;
    });
    EXPECT_EQ(failures_of(60, fake, kPut), 5);
  });
}

// Two replicas that have answered a few reads. The nth attempt after those does `script(n)`.
FakeService warm(std::function<void(int)> script, const ServiceOptions& options = {}) {
  FakeService fake(options, 2);
  fake.on(kGet, echo_after(1ms));
  EXPECT_EQ(failures_of(4, fake, kGet), 0);
  fake.on(kGet, [script = std::move(script), next = 0](const Number& /*request*/) mutable {
    const int attempt = next++;
    script(attempt);
    return number(attempt);
  });
  return fake;
}

TEST_F(Rescue, AReadThatIsMerelySlowLosesNoTimeAndHasOneCopy) {
  run([] {
    const FakeService fake = warm([](int /*attempt*/) { sleep(3s); });
    const TimePoint start = now();
    EXPECT_EQ(fake.async(kGet).wait().value(), 0);
    EXPECT_EQ(now() - start, 3s);
    EXPECT_EQ(fake.calls().size(), 4 + 2);
    EXPECT_EQ(failures_of(4, fake, kGet), 0);
    EXPECT_EQ(fake.calls().size(), 4 + 2 + 4);  // The method's pace has been learnt.
  });
}

TEST_F(Rescue, TheCopysAnswerEndsTheCallAndItsFailureDoesNot) {
  run([] {
    for (const Code code : {Code::kNotFound, Code::kInternal}) {
      const FakeService fake = warm([=](int attempt) {
        attempt == 0 ? sleep(3s) : throw Error(absl::Status(code, "the copy's"));
      });
      EXPECT_EQ(fake.async(kGet).status().code(), code == Code::kNotFound ? code : Code::kOk);
    }
  });
}

TEST_F(Rescue, AReadThatFailsAsATrialIsSentElsewhereWhateverItsCode) {
  run([] {
    FakeService fake({}, 2);
    fake.on(kGet, [](const Number& request, FakeCall& call) {
      if (call.replica() == 0) throw Error(absl::InternalError("bug"));
      return request;
    });
    const int until_ejected = failures_of(20, fake, kGet);
    EXPECT_LE(until_ejected, 6);
    sleep(1s);
    EXPECT_EQ(failures_of(20, fake, kGet), 0);
    EXPECT_EQ(shares(fake, 2)[0], until_ejected + 1);
  });
}

TEST_F(Rescue, NoCredentialsFunctionRunsOnceItsCallHasEnded) {
  run([] {
    FakeService fake({}, 2);
    fake.on(kGet, [](const Number& request, FakeCall& call) {
      if (call.replica() == 0) sleep(1h);
      return request;
    });
    int steps = 0;
    const Service service = fake.with({.credentials = [&](std::string_view /*method*/) {
      ++steps;
      sleep(10ms);
      ++steps;
      return Metadata();
    }});
    for (int i = 0; i < 30; ++i) {
      if (i % 3 == 2) {
        const auto dropped = service.async(kGet);
        sleep(5ms);
      } else {
        (void)service.async(kGet).ok();
      }
      const int at_end = steps;
      sleep(500ms);
      EXPECT_EQ(steps, at_end);
    }
  });
}

TEST_F(Rescue, APutIsNotRetriedAfterAGatewayGaveUpOnIt) {
  run([] {
    for (const int status : {502, 503}) {
      testing::FakeHttpService fake;
      int puts = 0;
      fake.on("PUT /k", [&](const HttpRequest& /*request*/) {
        ++puts;
        return HttpReply{.status = status};
      });
      EXPECT_FALSE(fake.put(Number(), "/k").ok());
      EXPECT_EQ(puts, status == 502 ? 1 : 2);
    }
  });
}

}  // namespace
}  // namespace fanout::test
