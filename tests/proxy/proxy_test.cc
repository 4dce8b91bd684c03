#include "fanout/proxy/proxy.h"

#include <coroutine>
#include <memory>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "fanout/loop/scope.h"
#include "fanout/proxy/task.h"
#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Reading = LoopTest;
using Promises = LoopTest;
using Chaining = LoopTest;
using CoAwait = LoopTest;

// Shaped as a generated message is.
struct Mails {
  int unread() const { return 3; }
  const std::vector<std::string>& items() const { return subjects; }
  const std::string& items(int index) const { return subjects.at(index); }

  std::vector<std::string> subjects = {"hello"};
};

TEST_F(Reading, EveryFormOfAccessWaitsAndCopyingDoesNot) {
  run([&] {
    const Promise<Mails> promise;
    const Proxy<Mails> mails = promise.proxy();
    const std::vector<Proxy<Mails>> copies(2, mails);
    later(5, [&] { promise.set_value({}); });
    EXPECT_FALSE(copies[0].ready());
    EXPECT_EQ(mails->unread(), 3);
    EXPECT_EQ(elapsed(), 5);
    const Mails& converted = copies[0];
    EXPECT_TRUE(&converted == &*copies[1] && &converted == &mails.wait());
  });
}

TEST_F(Reading, TemporaryGivesAValueAndLeavesOtherCopiesWhole) {
  static_assert(std::is_same_v<decltype(*settled(Mails())), Mails>);
  const auto kept = settled(Mails());
  EXPECT_EQ((*Proxy<Mails>(kept)).items(0), "hello");
  EXPECT_EQ(kept->items(0), "hello");

  const auto owner = settled(std::make_unique<int>(1));
  EXPECT_TRUE(throws("cannot be copied", [&] { *Proxy<std::unique_ptr<int>>(owner); }));
  EXPECT_TRUE(throws("empty", [] { *Proxy<int>(); }));
}

TEST_F(Reading, FailureIsThrownAtEachAccessAndAbsorbedOnRequest) {
  const auto down = failed<int>(absl::UnavailableError("down"));
  EXPECT_EQ(thrown_by([&] { *down; }), "down [UNAVAILABLE]");
  EXPECT_THROW(down.wait(), Error);
  EXPECT_FALSE(down.ok());
  EXPECT_EQ(down.status(), absl::UnavailableError("down"));
  EXPECT_EQ(down.value_or(7), 7);
  EXPECT_EQ(settled(1).value_or(7), 1);
  EXPECT_FALSE(failed<int>(absl::OkStatus()).ok());
}

TEST_F(Reading, ErrorKeepsItsDetailsAndItsTypeThroughATask) {
  struct Special : Error {
    using Error::Error;
  };
  absl::Status detailed = absl::NotFoundError("gone");
  detailed.SetPayload("details", absl::Cord("why"));
  run([&] {
    const auto plain = async([&] { throw Error(detailed, "Get", /*maybe_executed=*/true); });
    EXPECT_EQ(plain.status(), detailed);
    EXPECT_EQ(thrown_by([&] { *plain; }), "Get: gone [NOT_FOUND]");
    EXPECT_THROW(*async([&] { throw Special(detailed); }), Special);
  });
}

TEST_F(Reading, DeadlineEndsTheWaitButNotTheProxyAndSettledOnesStayReadable) {
  run([&] {
    const auto slow = value_in(10, 1);
    const auto done = settled(2);
    {
      Scope scope({.timeout = 5ms});
      EXPECT_EQ(slow.value_or(0), 0);
      EXPECT_TRUE(absl::IsDeadlineExceeded(slow.status()));
      EXPECT_THROW(*slow, Error);
      EXPECT_EQ(elapsed(), 5);
      scope.cancel();
      EXPECT_THROW((void)slow.ok(), Cancelled);
      EXPECT_EQ(*done, 2);
    }
    EXPECT_EQ(*slow, 1);
  });
}

TEST_F(Reading, NumbersWorkInArithmeticAndComparison) {
  const auto six = settled(6);
  EXPECT_EQ((six + settled(1L)) * 2 - six / 4 + 7 % six, 14);
  EXPECT_EQ(six * 0.25, 1.5);
  EXPECT_TRUE(six == 6 && 5 != six && six > settled(5.5) && six <= six && 7 >= six && 1 < six);
}

TEST_F(Reading, PrintingThrowsFailuresAndCancellationAndLeavesTheStreamGood) {
  run([] {
    std::ostringstream stream;
    stream << value_in(1, 4) << settled<std::string>("2");
    EXPECT_THROW(stream << failure_in(1, "down"), Error);
    const auto printing = async([&] { stream << value_in(1000, 0); });
    printing.cancel();
    EXPECT_FALSE(printing.ok());
    EXPECT_EQ(printing.state(), TaskState::kCancelled);
    EXPECT_TRUE(stream.good());
    EXPECT_EQ(stream.str(), "42");
  });
}

TEST_F(Reading, PlainHandlerReadsOnlyWhatIsReady) {
  run([] {
    const auto pending = value_in(1, 1);
    const auto step = settled(2).then([&](int two) {
      EXPECT_TRUE(throws("then(), or start a coroutine with fanout::spawn", [&] { *pending; }));
      EXPECT_TRUE(throws("fanout::spawn", [] { (void)async([] {}); }));
      return *settled(two);
    });
    EXPECT_EQ(*step, 2);
  });
}

TEST_F(Reading, ProxyOfALoopThatNobodyRunsThrowsInsteadOfHanging) {
  Loop loop;
  const Promise<int> never;
  const auto stranded = loop.run([&] { return never.proxy().timeout(1h); });
  EXPECT_TRUE(throws("Loop is not running", [&] { *stranded; }));
}

TEST_F(Reading, UnreadFailureIsReportedOnceAtItsOrigin) {
  const auto line = std::source_location::current().line() + 2;
  run([] {
    const auto down = failed<int>(absl::UnavailableError("down"));
    const auto chain = down.then([](int n) { return n; }).timeout(1s);
    const auto branch = down.then([](int n) { return n; });
  });
  const Diagnostic diagnostic = take_diagnostic();
  EXPECT_EQ(diagnostic.kind, Diagnostic::Kind::kUnreadFailure);
  EXPECT_EQ(diagnostic.place.line(), line);
  EXPECT_TRUE(contains(diagnostic.message, "down"));
}

TEST_F(Promises, FirstResultWins) {
  const Promise<int> promise;
  EXPECT_TRUE(promise.set_value(1));
  EXPECT_FALSE(promise.set_value(2) || promise.set_error(absl::AbortedError("")));
  promise.proxy().cancel();
  EXPECT_EQ(*promise.proxy(), 1);

  const Promise<void> cancelled;
  cancelled.proxy().cancel();
  EXPECT_FALSE(cancelled.set_value());
  EXPECT_TRUE(absl::IsCancelled(cancelled.proxy().status()));
}

TEST_F(Promises, BrokenOneSaysWhereItWasMadeAndExceptionsKeepTheirType) {
  Promise<int> promise;
  const auto broken = promise.proxy();
  promise = Promise<int>();
  EXPECT_TRUE(absl::IsAborted(broken.status()));
  EXPECT_TRUE(throws("proxy_test.cc", [&] { *broken; }));
  promise.set_exception(std::make_exception_ptr(std::range_error("far")));
  EXPECT_THROW(*promise.proxy(), std::range_error);
}

TEST_F(Promises, ValueStaysForLaterProxiesUnlessItCanOnlyBeMoved) {
  const Promise<Mails> copyable;
  copyable.set_value({});
  EXPECT_EQ((*copyable.proxy()).items(0), (*copyable.proxy()).items(0));

  const Promise<std::unique_ptr<int>> move_only;
  const std::jthread setter([&] { move_only.set_value(std::make_unique<int>(5)); });
  EXPECT_EQ(**move_only.proxy(), 5);
}

TEST_F(Promises, WakeThreadsAndOtherLoops) {
  const Promise<int> promise;
  const std::jthread plain([&] { EXPECT_EQ(*promise.proxy(), 1); });
  const std::jthread other([&] { EXPECT_EQ(Loop().run([&] { return *promise.proxy(); }), 1); });
  run([&] { promise.set_value(1); });
}

TEST_F(Chaining, ThenTakesFunctionsAndAccessorsAndFlattens) {
  run([&] {
    const auto mails = value_in(1, 0).then([](int /*zero*/) { return Mails(); });
    const Proxy<int> unread = mails.then(&Mails::unread);
    const Proxy<std::vector<std::string>> items = mails.then(&Mails::items);
    const Proxy<int> nested = unread.then([](int n) { return value_in(2, n + 1); });
    const Proxy<std::string> viewed =
        mails.then([](const Mails& all) { return std::string_view(all.items(0)); });
    EXPECT_EQ(elapsed(), 0);
    EXPECT_EQ(*nested, 4);
    EXPECT_EQ(items->front() + *viewed, "hellohello");
    EXPECT_EQ(elapsed(), 3);
  });
}

TEST_F(Chaining, FailuresPassThenAndStopAtOrElse) {
  run([] {
    const auto skipped = failure_in(1, "down").then([](int) { return ADD_FAILURE(), 0; });
    EXPECT_EQ(*skipped.or_else([](const absl::Status& why) { return why.message().size(); }), 4);
    EXPECT_EQ(*skipped.or_else([](const absl::Status&) { return value_in(1, 2); }), 2);
    EXPECT_EQ(*settled(1).or_else([](const absl::Status&) { return 0; }), 1);
    EXPECT_THROW(*settled(1).then([](int) { throw std::range_error(""); }), std::range_error);
    EXPECT_TRUE(throws("empty", [] { *settled(1).then([](int) { return Proxy<int>(); }); }));
  });
}

TEST_F(Chaining, FallbackBeatsTheReadersEqualDeadlineWhileOthersYield) {
  run([] {
    const auto bystander = async([] {
      sleep(5ms);
      yield();
    });
    const Scope scope({.timeout = 5ms});
    const Promise<int> never;
    EXPECT_EQ(*never.proxy().timeout(5ms).or_else([](const absl::Status&) { return 7; }), 7);
  });
}

TEST_F(Chaining, DroppedThenDoesNotRunButOnSettledDoes) {
  run([] {
    std::string seen;
    const auto source = failure_in(1, "down");
    (void)source.or_else([](const absl::Status&) { return ADD_FAILURE(), 0; });
    source.on_settled([&](const Proxy<int>& result) { seen += result.ok() ? "ok" : "failed"; });
    sleep(2ms);
    EXPECT_EQ(seen, "failed");
  });
}

TEST_F(Chaining, TimeoutFailsAtItsLimitAndStopsTheRead) {
  run([&] {
    EndlessRead read;
    EXPECT_TRUE(throws("within 5 ms [DEADLINE_EXCEEDED]", [&] {
      const auto limited = read.start().timeout(5ms);
      *limited;
    }));
    EXPECT_TRUE(read.stopped());
    EXPECT_EQ(*value_in(1, 1).timeout(5ms), 1);
    EXPECT_EQ(elapsed(), 6);
  });
}

TEST_F(Chaining, OrdinaryThreadsFunctionsRunOnTheSharedLoop) {
  const auto where = [](int /*value*/) { return std::this_thread::get_id(); };
  EXPECT_NE(*settled(1).then(where), std::this_thread::get_id());
  run([&] { EXPECT_EQ(*settled(1).then(where), std::this_thread::get_id()); });
}

TEST_F(Chaining, LongChainSettlesAndIsDroppedWithoutRecursion) {
  constexpr int kLinks = 100'000;
  const auto extend = [](Proxy<int> chain) {
    for (int i = 0; i < kLinks; ++i) chain = chain.then([](int n) { return n + 1; });
    return chain;
  };
  run([&] {
    EXPECT_EQ(*extend(value_in(1, 0)), kLinks);
    EndlessRead read;
    (void)extend(read.start());
    sleep(1ms);
    EXPECT_TRUE(read.stopped());
  });
}

// The least that a C++20 coroutine type needs. It starts at once, and its owner destroys it.
struct Eager {
  struct promise_type {
    Eager get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { ADD_FAILURE(); }
  };

  ~Eager() { frame.destroy(); }

  std::coroutine_handle<> frame;
};

Eager await_into(std::string& log, Proxy<int> proxy) {
  try {
    const int& first = co_await proxy;
    log += std::to_string(first);
    auto owner = value_in(1, 2).then([](int n) { return std::make_unique<int>(n); });
    log += std::to_string(*co_await std::move(owner));
    co_await settled(0).then([](int /*value*/) {});
  } catch (const Error& error) {
    log += error.what();
  }
}

TEST_F(CoAwait, GivesValuesAndThrowsFailures) {
  run([] {
    std::string log;
    const Eager good = await_into(log, value_in(1, 1));
    const Eager bad = await_into(log, failure_in(5, "down"));
    EXPECT_EQ(log, "");
    sleep(6ms);
    EXPECT_EQ(log, "12down [UNAVAILABLE]");
    EXPECT_TRUE(good.frame.done() && bad.frame.done());
  });
}

TEST_F(CoAwait, CoroutineMayBeDestroyedWhileItWaits) {
  run([] {
    std::string log;
    EndlessRead read;
    const auto soon = value_in(1, 1);
    await_into(log, read.start());
    await_into(log, soon);
    sleep(2ms);
    EXPECT_EQ(log, "");
    EXPECT_TRUE(read.stopped());
  });
}

TEST_F(CoAwait, DestroyedLoopResumesItWithAnError) {
  const Promise<int> never;
  std::string log;
  std::unique_ptr<Eager> waiting;
  run([&] { waiting.reset(new Eager(await_into(log, never.proxy()))); });  // NOLINT(*-make-unique)
  EXPECT_TRUE(contains(log, "CANCELLED"));
}

}  // namespace
}  // namespace fanout::test
