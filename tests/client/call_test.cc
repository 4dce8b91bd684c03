// Unary calls to a real server, by each transport, from coroutines and from ordinary threads.

#include <cstdint>
#include <stop_token>

#include "fanout/proxy/combinators.h"
#include "fanout/proxy/promise.h"
#include "tests/client/fixture.h"

namespace fanout::test {
namespace {

using probe::CANCELLED;
using probe::FINISHED;
using probe::Reply;
using probe::STARTED;

using CallTest = ClientTest;
FOR_EACH_TRANSPORT(CallTest, Caller::kCoroutine, Caller::kThread);

TEST_P(CallTest, FiveRequestsReachTheServerBeforeAnyIsAnswered) {
  run([&] {
    std::vector<Proxy<Reply>> calls;
    for (const char* id : {"0", "1", "2", "3", "4"})
      calls.push_back(service.async(rpc::read, id, id));
    server.await(STARTED, "", 5);
    for (int i = 4; i >= 0; --i) {
      EXPECT_FALSE(calls[i].ready());
      server.open(std::to_string(i));
      EXPECT_EQ(calls[i]->id(), std::to_string(i));
    }
  });
}

TEST_P(CallTest, TakesFieldsByNumberOrAWholeMessage) {
  run([&] {
    constexpr Method<probe::Request, Reply> by_hand{"/probe.Probe/Read"};
    std::string id = "copied";
    const auto fields = service.async(rpc::read, id, unset, unset, unset, 3);
    id = "changed";
    EXPECT_EQ(fields->id(), "copied");
    EXPECT_EQ(fields->payload(), "xxx");
    EXPECT_EQ((*service.async(rpc::read)).id(), "");
    EXPECT_EQ((*service.async(by_hand, ask({.id = "whole"}))).id(), "whole");
  });
}

TEST_P(CallTest, IntegerOutOfRangeFailsUnsent) {
  run([&] {
    const Error error = error_of(service.async(rpc::write, "id", unset, std::int64_t{1} << 40));
    EXPECT_TRUE(is(error, Code::kInvalidArgument, {"probe.Probe/Write", "code"}));
    EXPECT_FALSE(error.maybe_executed());
    EXPECT_EQ(server.count(STARTED), 0);
  });
}

TEST_P(CallTest, ProxyArgumentIsSentWhenItSettles) {
  run([&] {
    const auto first = service.async(rpc::read, "name", "gate");
    const auto second = service.async(rpc::read, first.then(&Reply::id), unset, 0, "", 2);
    EXPECT_EQ(server.await(STARTED), 1);
    EXPECT_FALSE(second.ready());
    server.open("gate");
    EXPECT_EQ(second->id(), "name");
    EXPECT_EQ(second->number(), 2);
    EXPECT_EQ(second->payload(), "xx");
  });
}

TEST_P(CallTest, FailedArgumentFailsTheCallUnsent) {
  run([&] {
    const auto first = service.async(rpc::read, ask({.code = Code::kNotFound, .message = "gone"}));
    EXPECT_TRUE(fails(service.async(rpc::write, first.then(&Reply::id)), Code::kNotFound,
                      {"probe.Probe/Read", "gone"}));
    EXPECT_EQ(server.count(STARTED), 1);
  });
}

TEST_P(CallTest, OwnTimeoutCountsFromSending) {
  run([&] {
    const Promise<std::string> id;
    const auto call = service.with({.timeout = 1000s}).async(rpc::read, id.proxy());
    sleep(50ms);
    const TimePoint sent = now();
    id.set_value("late");
    // A deadline on the wire may be rounded up, never down.
    const auto left = std::chrono::milliseconds(call->timeout_ms());
    EXPECT_GE(left + (now() - sent) + 2ms, 1000s);
  });
}

TEST_P(CallTest, FailingBackendIsNamedAndSpoilsNoOtherCall) {
  run([&] {
    const auto other = service.async(rpc::read, "other", "gate");
    const auto call = service.async(rpc::write, ask({.code = Code::kDataLoss, .message = "disk"}));
    const Error error = error_of(call);
    EXPECT_EQ(error.what(), "probe.Probe/Write at " + server.target() + ": disk [DATA_LOSS]");
    EXPECT_EQ(error.status(), absl::DataLossError("disk"));
    EXPECT_TRUE(error.maybe_executed());
    EXPECT_EQ(call.value_or(Reply()).number(), 0);
    server.open("gate");
    EXPECT_TRUE(succeeds(other));
  });
}

TEST_P(CallTest, SlowBackendIsNamedAndSpoilsNoOtherCall) {
  run([&] {
    const auto other = service.async(rpc::read, "other", "gate");
    server.await(STARTED);
    EXPECT_TRUE(fails(service.with({.timeout = 50ms}).async(rpc::read, "slow", "never"),
                      Code::kDeadlineExceeded, {"probe.Probe/Read at " + server.target()}));
    server.open("gate");
    EXPECT_TRUE(succeeds(other));
  });
}

TEST_P(CallTest, BackendThatIsDownIsNamedAndSpoilsNoOtherCall) {
  TestServer dead;
  dead.stop();
  run([&] {
    const auto other = service.async(rpc::read, "other");
    const Error error =
        error_of(make_service(GetParam().transport, dead.target()).async(rpc::write));
    EXPECT_TRUE(is(error, Code::kUnavailable,
                   {"probe.Probe/Write at " + dead.target(), "Connection refused"}));
    // grpc++ does not tell whether a call left.
    EXPECT_EQ(error.maybe_executed(), !native());
    EXPECT_TRUE(succeeds(other));
  });
}

TEST_P(CallTest, EveryCodeAndAnyTextArriveAsSent) {
  run([&] {
    const std::string text = " a b+\u263a%zz%4\t\r\n ";
    for (int number = 1; number <= 16; ++number) {
      const auto code = static_cast<Code>(number);
      EXPECT_EQ(service.async(rpc::write, ask({.code = code, .message = text})).status(),
                absl::Status(code, text));
    }
  });
}

TEST_P(CallTest, UnknownMethodIsUnimplemented) {
  run([&] {
    constexpr Method<probe::Request, Reply> by_mistake{"/probe.Probe/Missing"};
    EXPECT_TRUE(fails(service.async(by_mistake), Code::kUnimplemented, {"probe.Probe/Missing"}));
  });
}

TEST_P(CallTest, StreamMistakenForUnaryNeverGivesADefaultValue) {
  run([&] {
    constexpr Method<probe::Request, Reply> by_mistake{"/probe.Probe/Download"};
    const Service brief = service.with({.timeout = native() ? 10s : 1s});
    EXPECT_FALSE(brief.async(by_mistake, ask({.count = 0})).ok());
    // grpc++ hangs to the deadline on a second message.
    EXPECT_TRUE(fails(brief.async(by_mistake, ask({.count = 2})),
                      native() ? Code::kUnimplemented : Code::kDeadlineExceeded));
  });
}

TEST_P(CallTest, DeadlineIsTheShorterOfTheCallsAndTheScopesOrTenSeconds) {
  run([&] {
    const auto seconds_given = [](const Service& through) {
      return static_cast<double>((*through.async(rpc::read)).timeout_ms()) / 1000;
    };
    EXPECT_NEAR(seconds_given(service), 8, 2.5);
    EXPECT_NEAR(seconds_given(service.with({.timeout = 100s})), 100, 10);
    EXPECT_NEAR(seconds_given(service.with({.timeout = 24h * 365})), 31'536'000, 1'000'000);
    const Scope scope({.timeout = 200s});
    EXPECT_NEAR(seconds_given(service), 200, 20);
    EXPECT_NEAR(seconds_given(service.with({.timeout = 100s})), 100, 10);
    EXPECT_NEAR(seconds_given(service.with({.timeout = 300s})), 200, 20);
  });
}

TEST_P(CallTest, ScopesDeadlineIsAnErrorThatNamesTheCall) {
  run([&] {
    for (int i = 0; i < 10; ++i) {
      const Scope scope({.timeout = 10ms});
      EXPECT_TRUE(fails(service.async(rpc::write, "", "never"), Code::kDeadlineExceeded,
                        {"probe.Probe/Write at " + server.target()}));
    }
  });
}

TEST_P(CallTest, CallPastItsDeadlineIsNeverSent) {
  run([&] {
    service.connect().wait();
    const Scope scope({.timeout = 0s});
    const Error error = error_of(service.async(rpc::write));
    EXPECT_TRUE(is(error, Code::kDeadlineExceeded));
    EXPECT_FALSE(error.maybe_executed());
    EXPECT_EQ(server.count(STARTED), 0);
  });
}

TEST_P(CallTest, CancelStopsEvenAWriteAtTheServer) {
  run([&] {
    const auto call = service.async(rpc::write, "id", "never");
    server.await(STARTED);
    call.cancel();
    EXPECT_TRUE(fails(call, Code::kCancelled, {"probe.Probe/Write"}));
    EXPECT_TRUE(error_of(call).maybe_executed());
    EXPECT_EQ(server.await(CANCELLED), 1);
  });
}

TEST_P(CallTest, ReadIsCancelledWithItsLastProxy) {
  run([&] {
    auto call = service.with({.timeout = 1h}).async(rpc::read, "id", "never");
    auto copy = call;
    server.await(STARTED);
    call = {};
    service.async(rpc::read).wait();
    EXPECT_FALSE(copy.ready());
    copy = {};
    EXPECT_EQ(server.await(CANCELLED, "id"), 1);
  });
}

TEST_P(CallTest, CancelledScopeStopsReadsAndSparesWrites) {
  run([&] {
    const std::stop_source stop;
    Proxy<Reply> read;
    Proxy<Reply> put;
    Proxy<Reply> write;
    {
      const Scope scope({.timeout = 1h, .stop_token = stop.get_token()});
      read = service.async(rpc::read, "read", "gate");
      put = service.async(rpc::put, "put", "gate");
      write = service.async(rpc::write, "write", "gate");
      server.await(STARTED, "", 3);
      stop.request_stop();
      EXPECT_THROW(write.wait(), Cancelled);
    }
    EXPECT_TRUE(fails(read, Code::kCancelled));
    server.await(CANCELLED, "read");
    server.open("gate");
    EXPECT_TRUE(succeeds(put));
    EXPECT_TRUE(succeeds(write));
  });
}

TEST_P(CallTest, DroppedWritesAreFinishedByRunOrByDrain) {
  server.open("gate");
  run([&] {
    (void)service.async(rpc::write, "async", "gate");
    (void)client().async(rpc::put, "of a dropped service", "gate");
    service.send(rpc::read, "sent", "gate");
  });
  if (GetParam().caller == Caller::kThread) {
    EXPECT_TRUE(drain(20s));
  }
  EXPECT_EQ(server.count(FINISHED), 3);
  EXPECT_EQ(server.count(CANCELLED), 0);
}

TEST_P(CallTest, SendOutlivesItsScopesDeadlineAndCancellation) {
  run([&] {
    Scope scope({.timeout = 0s});
    scope.cancel();
    service.send(rpc::write, "id");
  });
  EXPECT_TRUE(drain(20s));
  EXPECT_EQ(server.count(FINISHED, "id"), 1);
}

TEST_P(CallTest, OnlyWhatMayRunTwiceIsRetried) {
  run([&] {
    const auto flaky = [](const char* id) {
      return ask({.id = id, .code = Code::kUnavailable, .failures = 1});
    };
    EXPECT_TRUE(fails(service.async(rpc::write, flaky("write")), Code::kUnavailable));
    const auto put = service.async(rpc::put, flaky("put"));
    EXPECT_EQ(put->number(), 2);
    EXPECT_TRUE(succeeds(service.async(rpc::write.idempotent(), flaky("declared"))));
    EXPECT_EQ(server.count(STARTED, "write"), 1);
  });
}

TEST_P(CallTest, LostConnectionFailsAWriteAndIsReplaced) {
  run([&] {
    const auto call = service.async(rpc::write, "id", "never");
    server.await(STARTED);
    server.stop();
    EXPECT_TRUE(fails(call, Code::kUnavailable, {"probe.Probe/Write at " + server.target()}));
    EXPECT_TRUE(error_of(call).maybe_executed());
    server.start();
    EXPECT_TRUE(succeeds(service.with({.wait_for_ready = true}).async(rpc::read, "after")));
    EXPECT_EQ(server.count(STARTED, "id"), 0);
  });
}

TEST_P(CallTest, WaitForReadyOutlastsAnOutage) {
  server.stop();
  run([&] {
    const auto patient = service.with({.wait_for_ready = true}).async(rpc::write, "id");
    EXPECT_TRUE(fails(service.async(rpc::write), Code::kUnavailable));
    EXPECT_FALSE(patient.ready());
    server.start();
    EXPECT_TRUE(succeeds(patient));
  });
}

TEST_P(CallTest, ConnectWarmsUpAndStateFollows) {
  run([&] {
    EXPECT_EQ(service.state(), ConnectionState::kIdle);
    EXPECT_TRUE(succeeds(service.connect()));
    EXPECT_EQ(service.state(), ConnectionState::kReady);
    EXPECT_EQ(server.count(STARTED), 0);

    server.stop();
    const Service late = client();
    EXPECT_TRUE(fails(late.connect(), Code::kUnavailable, {server.target()}));
    EXPECT_NE(late.state(), ConnectionState::kReady);
    EXPECT_TRUE(fails(late.with({.timeout = 20ms, .wait_for_ready = true}).connect(),
                      Code::kDeadlineExceeded, {server.target()}));
    const auto patient = late.with({.wait_for_ready = true}).connect();
    server.start();
    EXPECT_TRUE(succeeds(patient));
  });
}

}  // namespace
}  // namespace fanout::test
