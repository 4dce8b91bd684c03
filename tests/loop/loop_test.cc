#include "fanout/loop/loop.h"

#include <boost/asio/io_context.hpp>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <thread>

#include "fanout/base/random.h"
#include "fanout/loop/event.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/local.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/promise.h"
#include "fanout/proxy/task_group.h"
#include "tests/loop/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Running = LoopTest;
using Scopes = LoopTest;
using Locals = LoopTest;

Local<std::string> user("nobody");

std::string metadata(std::string_view key) {
  const auto current = internal::current_context().metadata();
  return std::string(current ? current->get(key).value_or("") : "");
}

TEST_F(Running, RunReturnsOrRethrowsAndCanBeRepeated) {
  Loop loop;
  EXPECT_EQ(*loop.run([] { return std::make_unique<int>(42); }), 42);
  EXPECT_THROW(loop.run([] { throw std::range_error("far"); }), std::range_error);
  EXPECT_EQ(loop.run([] { return yield(), 1; }), 1);
}

TEST_F(Running, MisuseIsRefusedByName) {
  EXPECT_TRUE(throws("stack_bytes", [] { Loop tiny({.stack_bytes = 100}); }));
  Loop loop;
  loop.run([&] {
    EXPECT_TRUE(throws("cannot be run", [] { Loop().run([] {}); }));
    std::jthread([&] { EXPECT_TRUE(throws("is running", [&] { loop.run([] {}); })); }).join();
  });
}

TEST_F(Running, ReadyCoroutinesRunFirstInFirstOut) {
  Loop loop;
  std::string order;
  for (const char name : {'a', 'b', 'c'}) {
    loop.spawn([&, name] {
      order += name;
      yield();
      order += name;
    });
  }
  loop.run();
  EXPECT_EQ(order, "abcabc");
}

TEST_F(Running, TimersFireByTimeAndThenInTheOrderSet) {
  run([&] {
    std::vector<int> order;
    TaskGroup group;
    for (int i = 0; i < 100; ++i) {
      group.async([&, i] {
        sleep(i % 2 == 0 ? 24h : 1h);
        order.push_back(i);
      });
    }
    group.wait();
    for (int i = 0; i < 100; ++i) ASSERT_EQ(order[i], i < 50 ? (2 * i) + 1 : 2 * (i - 50));
    EXPECT_EQ(elapsed(), 24 * 3600 * 1000);
  });
}

TEST_F(Running, RealSleepNeverEndsEarlyAndIsNotStarvedByYielding) {
  const auto nap = [] {
    const TimePoint start = now();
    sleep(2ms);
    return now() - start;
  };
  EXPECT_GE(nap(), 2ms);
  Loop().run([&] {
    const auto napping = async(nap);
    while (!napping.ready()) yield();
    EXPECT_GE(*napping, 2ms);
  });
}

TEST_F(Running, CoroutinesThatKeepWakingEachOtherLetTimersFire) {
  Loop().run([] {
    Event ping;
    Event pong;
    const auto timer = async([] { sleep(1ms); });
    const auto rally = [&](Event& mine, Event& theirs) {
      for (; !timer.ready(); mine.reset()) {
        theirs.set();
        mine.wait();
      }
      theirs.set();
    };
    const auto other = async([&] { rally(ping, pong); });
    rally(pong, ping);
    EXPECT_TRUE(timer.ok());
  });
}

TEST_F(Running, SpawnFromAnotherThreadRunsOnTheLoops) {
  Loop loop;
  Event done;
  std::thread::id ran_on;
  const std::jthread other([&] {
    loop.spawn([&] {
      ran_on = std::this_thread::get_id();
      done.set();
    });
  });
  loop.run([&] { done.wait(); });
  EXPECT_EQ(ran_on, std::this_thread::get_id());
}

TEST_F(Running, CoroutinesNeverChangeThread) {
  Loop loop;
  loop.spawn([] { sleep(1h); });
  loop.run([] {});
  std::jthread([&] { EXPECT_TRUE(throws("another thread", [&] { loop.run([] {}); })); }).join();
}

TEST_F(Running, SpawnedFailureIsLoggedWithItsLineAndEscaped) {
  const auto line = std::source_location::current().line() + 2;
  run([] {
    spawn([] { throw std::runtime_error("two\nlines"); });
    yield();
  });
  const Diagnostic diagnostic = take_diagnostic();
  EXPECT_TRUE(contains(diagnostic.message, "two\\x0alines"));
  EXPECT_EQ(diagnostic.place.line(), line);
}

TEST_F(Running, CoroutineThatHoldsTheLoopIsNamed) {
  hears_stalls_ = true;
  const auto line = std::source_location::current().line() + 1;
  Loop({.stall_warning = 10ms}).run([] { std::this_thread::sleep_for(50ms); });
  const Diagnostic diagnostic = take_diagnostic();
  EXPECT_EQ(diagnostic.kind, Diagnostic::Kind::kStalledLoop);
  EXPECT_EQ(diagnostic.place.line(), line);
}

TEST_F(Running, StartingTasksDoesNotHideAStall) {
  std::vector<unsigned> lines;
  set_log_hook([&](const Diagnostic& stall) { lines.push_back(stall.place.line()); });
  const auto line = std::source_location::current().line() + 1;
  Loop({.stall_warning = 30ms}).run([] {
    for (int i = 0; i < 50; ++i) *async([] {}), std::this_thread::sleep_for(1ms);
  });
  ASSERT_FALSE(lines.empty());
  EXPECT_EQ(lines.back(), line);
}

TEST_F(Running, DestroyingALoopUnwindsAThousandStalledCoroutines) {
  const Promise<int> never;
  std::vector<Proxy<int>> derived;
  int unwound = 0;
  {
    Loop loop;
    for (int i = 0; i < 1000; ++i) {
      loop.spawn([&] {
        const OnExit count([&] { ++unwound; });
        const Scope shield({.shield = true});
        derived.push_back(never.proxy().timeout(1h));
        never.proxy().wait();
      });
    }
    loop.run([] {});
  }
  EXPECT_EQ(unwound, 1000);
  for (const auto& proxy : derived) ASSERT_TRUE(proxy.ready() && absl::IsCancelled(proxy.status()));
}

TEST_F(Running, WorkStartedDuringShutdownFailsAtOnce) {
  const Promise<int> never;
  absl::Status late;
  run([&] {
    spawn([&] {
      const OnExit last_words([&] { late = never.proxy().timeout(1h).status(); });
      sleep(1h);
    });
    yield();
  });
  EXPECT_TRUE(absl::IsCancelled(late));
}

TEST_F(Running, EachCoroutineRethrowsItsOwnException) {
  run([] {
    const auto rethrow = [](const char* message, Duration delay) {
      return async([=] {
        try {
          throw std::runtime_error(message);
        } catch (...) {
          sleep(delay);
          throw;
        }
      });
    };
    const auto first = rethrow("first", 1ms);
    const auto second = rethrow("second", 2ms);
    EXPECT_FALSE(std::current_exception());
    EXPECT_EQ(thrown_by([&] { *first; }), "first");
    EXPECT_EQ(thrown_by([&] { *second; }), "second");
  });
}

TEST_F(Running, EachCoroutineCountsItsOwnUncaughtExceptions) {
  run([] {
    const auto unwind = [] {
      const OnExit waits([] {
        sleep(1ms);
        EXPECT_EQ(std::uncaught_exceptions(), 1);
      });
      throw std::runtime_error("unwound");
    };
    const auto first = async(unwind);
    const auto second = async(unwind);
    EXPECT_EQ(std::uncaught_exceptions(), 0);
    EXPECT_FALSE(first.ok() || second.ok());
  });
}

TEST_F(Scopes, DeadlineOnlyShortensAndIsAnErrorNotACancellation) {
  run([&] {
    EXPECT_EQ(current_deadline(), kNever);
    const Scope outer({.timeout = 20ms});
    {
      const Scope shorter({.timeout = 1h, .deadline = now() + 5ms});
      EXPECT_THROW(sleep(1h), Error);
      EXPECT_EQ(elapsed(), 5);
    }
    const Scope longer({.timeout = Duration::max()});
    EXPECT_TRUE(throws("DEADLINE_EXCEEDED", [] { sleep(Duration::max()); }));
    EXPECT_EQ(elapsed(), 20);
    EXPECT_FALSE(cancelled());
  });
}

TEST_F(Scopes, CancelledIsThrownAtEachSuspensionButNeverWhileUnwinding) {
  run([&] {
    Scope scope;
    scope.cancel();
    EXPECT_EQ(*settled(1), 1);
    EXPECT_THROW(yield(), Cancelled);
    EXPECT_THROW(
        {
          const OnExit clean_up([] { sleep(5ms); });
          sleep(1h);
        },
        Cancelled);
    EXPECT_EQ(elapsed(), 5);
  });
}

TEST_F(Scopes, ShieldCutsOffDeadlineAndCancellationButNotMetadata) {
  run([&] {
    Scope outer({.timeout = 1ms, .metadata = {{"Trace", "7"}, {"user", "a"}}});
    outer.cancel();
    {
      const Scope shield({.metadata = {{"user", "b"}}, .shield = true});
      sleep(5ms);
      EXPECT_EQ(metadata("trace") + metadata("user"), "7b");
    }
    EXPECT_TRUE(cancelled());
    EXPECT_EQ(metadata("user"), "a");
  });
}

TEST_F(Scopes, CancellationFlowsDownAndNotUp) {
  run([] {
    Task<void> nested;
    {
      Scope scope;
      nested = async([] {
        const Scope inner;
        *async([] { sleep(1h); });
      });
      scope.cancel();
    }
    EXPECT_TRUE(absl::IsCancelled(nested.status()));
    EXPECT_FALSE(cancelled());
  });
}

TEST_F(Scopes, TaskKeepsTheDeadlineOfAScopeThatHasEnded) {
  run([&] {
    const auto task = [] {
      const Scope scope({.timeout = 5ms});
      return async([] { sleep(1h); });
    }();
    EXPECT_TRUE(absl::IsDeadlineExceeded(task.status()));
    EXPECT_EQ(elapsed(), 5);
  });
}

TEST_F(Scopes, SpawnKeepsMetadataAndLocalsButNotDeadlineOrCancellation) {
  run([] {
    std::string seen;
    {
      Scope scope({.timeout = 1ms, .metadata = {{"trace", "7"}}});
      user = "ann";
      spawn([&] { seen = (sleep(5ms), metadata("trace") + *user); });
      scope.cancel();
    }
    sleep(6ms);
    EXPECT_EQ(seen, "7ann");
  });
}

TEST_F(Scopes, StopTokenCancelsFromAnotherThread) {
  const auto wait_for_stop = [](bool by_polling) {
    std::stop_source stop;
    std::jthread stopper;  // It may still be inside the scope's callback when the scope ends.
    const Scope scope({.stop_token = stop.get_token()});
    stopper = std::jthread([&] { stop.request_stop(); });
    while (by_polling) yield();
    sleep(1h);
  };
  for (const bool by_polling : {false, true}) {
    EXPECT_THROW(wait_for_stop(by_polling), Cancelled);
    EXPECT_THROW(Loop().run([&] { wait_for_stop(by_polling); }), Cancelled);
  }
}

TEST_F(Scopes, OrdinaryThreadHasThemTooAndPassesThemToRun) {
  const Scope scope({.timeout = 1ms});
  EXPECT_TRUE(throws("DEADLINE_EXCEEDED", [] { sleep(1h); }));
  EXPECT_EQ(Loop().run(current_deadline), current_deadline());
}

TEST_F(Locals, RequestContextNeverLeaksBetweenCoroutines) {
  run([] {
    TaskGroup requests;
    for (const char* name : {"ann", "bob"}) {
      requests.async([name] {
        EXPECT_EQ(*user + metadata("user"), "nobody");
        user = name;
        const Scope scope({.metadata = {{"user", name}}});
        yield();
        EXPECT_EQ(*user, name);
        EXPECT_EQ(metadata("user"), name);
      });
    }
    EXPECT_EQ(*user + metadata("user"), "nobody");
  });
}

TEST_F(Locals, TasksAndThenFunctionsInheritACopy) {
  run([] {
    user = "ann";
    const Promise<void> gate;
    const auto step = gate.proxy().then([] { return *user; });
    const auto task = async([&] {
      *gate.proxy();
      std::string inherited = *user;
      user = "eve";
      return inherited;
    });
    user = "bob";
    gate.set_value();
    EXPECT_EQ(*step + *task, "annann");
    EXPECT_EQ(*user, "bob");
  });
}

using Background = LoopTest;

void tick_for_ever(int& ticks) {
  const OnExit unwound([&] { ticks = -1; });
  const auto ticker = async([&] {
    for (;; ++ticks) sleep(1s);
  });
}

TEST_F(Background, CoroutineAndItsTasksKeepNoLoopRunning) {
  int ticks = 0;
  {
    Loop loop({.virtual_time = true});
    loop.spawn_background([&] { tick_for_ever(ticks); });
    loop.spawn([] { sleep(3500ms); });
    loop.run();
    EXPECT_EQ(ticks, 3);
    loop.run([] { sleep(1s); });
    EXPECT_EQ(ticks, 4);
  }
  EXPECT_EQ(ticks, -1);

  boost::asio::io_context io;
  Loop borrowing(io);
  borrowing.spawn_background([] { sleep(1h); });
  EXPECT_GT(io.run(), 0U);
}

TEST_F(Background, CoroutinesAreCancelledAtOnceAndUnloggedWhileOthersGoOn) {
  int ticks = 0;
  int late_ticks = 0;
  run([&] {
    spawn_background([&] { tick_for_ever(ticks); });
    sleep(1500ms);
    internal::Scheduler::current()->cancel_background();
    spawn_background([&] { tick_for_ever(late_ticks); });
    sleep(1ms);
    EXPECT_EQ(ticks, -1);
    EXPECT_EQ(late_ticks, -1);
  });
}

using Surroundings = LoopTest;

TEST_F(Surroundings, CoroutineReachesItsIoContextAndItsMetadata) {
  EXPECT_TRUE(throws("ordinary thread", [] { current_io_context(); }));
  EXPECT_TRUE(current_metadata().empty());
  Loop loop;
  const Scope outer({.metadata = {{"user", "lijie"}}});
  loop.run([&] {
    const Scope inner({.metadata = {{"locale", "zh"}}});
    EXPECT_EQ(&current_io_context(), &loop.io_context());
    EXPECT_EQ(current_metadata(), (Metadata{{"user", "lijie"}, {"locale", "zh"}}));
  });
}

TEST_F(Surroundings, LocalDoesNotSeeTheValueOfAnEarlierOneAtItsAddress) {
  run([] {
    std::optional<Local<int>> local(std::in_place, 1);
    local->set(2);
    local.emplace(3);
    EXPECT_EQ(local->get(), 3);
  });
}

TEST_F(Surroundings, RandomNumbersAreFixedInVirtualTimeAndOnlyThere) {
  const auto draw = [] {
    yield();
    return internal::random_bits()();
  };
  // The standard fixes this value, so it is the same in every process too.
  EXPECT_EQ(Loop({.virtual_time = true}).run(draw), 14514284786278117030U);
  EXPECT_EQ(Loop({.virtual_time = true}).run(draw), 14514284786278117030U);
  EXPECT_NE(Loop().run(draw), Loop().run(draw));
}

}  // namespace
}  // namespace fanout::test
