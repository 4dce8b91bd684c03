#include "fanout/proxy/task.h"

#include <memory>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "fanout/loop/offload.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/actor.h"
#include "fanout/proxy/as_completed.h"
#include "fanout/proxy/combinators.h"
#include "fanout/proxy/task_group.h"
#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Tasks = LoopTest;
using Cycles = LoopTest;
using Groups = LoopTest;
using Actors = LoopTest;

void nap() { sleep(1h); }

TEST_F(Tasks, RunAtOnceUpToTheFirstSuspensionAndReadAsProxies) {
  EXPECT_TRUE(throws("Loop::run", [] { (void)async(nap); }));
  run([] {
    int steps = 0;
    const auto task = async([&] { return ++steps, yield(), ++steps; });
    EXPECT_EQ(steps, 1);
    const Proxy<int>& proxy = task;
    EXPECT_EQ(proxy + task, 4);
  });
}

TEST_F(Tasks, AResultHasTheAlignmentOfItsType) {
  struct alignas(256) Wide {
    int number = 7;
  };
  run([] {
    std::vector<Task<Wide>> tasks(8);
    for (Task<Wide>& task : tasks) {
      task = async([] { return Wide(); });
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&*task) % alignof(Wide), 0);
      EXPECT_EQ(task->number, 7);
    }
  });
}

TEST_F(Tasks, GoThroughTheirStates) {
  run([] {
    Task<TaskState> own = async([&] { return yield(), own.state(); });
    const auto thrower = async([] { throw std::range_error("far"); });
    const auto stopped = async(nap);
    stopped.cancel();
    EXPECT_EQ(own.state(), TaskState::kPending);
    EXPECT_EQ(*own, TaskState::kRunning);
    EXPECT_EQ(own.state(), TaskState::kDone);
    EXPECT_EQ(thrower.state(), TaskState::kFailed);
    EXPECT_THROW(*thrower, std::range_error);
    EXPECT_EQ(stopped.state(), TaskState::kCancelled);
    EXPECT_TRUE(throws("[CANCELLED]", [&] { *stopped; }));
  });
}

TEST_F(Tasks, DestructorAndAssignmentWaitAndReportAnUnreadFailure) {
  run([&] {
    auto task = async([] { sleep(5ms); });
    task = async([] {
      sleep(9ms);
      throw std::runtime_error("unheard");
    });
    EXPECT_EQ(elapsed(), 5);
    task = {};
    EXPECT_EQ(elapsed(), 9);
  });
  EXPECT_TRUE(contains(take_diagnostic().message, "unheard"));
}

TEST_F(Tasks, UnwindingOwnerCancelsAndWaitsForTheCleanUp) {
  run([&] {
    EXPECT_TRUE(throws("owner", [] {
      const auto task = async([] {
        const OnExit clean_up([] { sleep(5ms); });
        nap();
      });
      throw std::runtime_error("owner");
    }));
    EXPECT_EQ(elapsed(), 5);
  });
}

TEST_F(Tasks, OwnerCancelledWhileJoiningCancelsATaskOfAnotherScope) {
  run([&] {
    const auto owner = async([foreign = async(nap)] {});
    sleep(1ms);
    owner.cancel();
    EXPECT_TRUE(owner.ok());
    EXPECT_EQ(elapsed(), 1);
  });
}

TEST_F(Tasks, SwallowedCancellationComesAgain) {
  run([&] {
    const auto stubborn = async([] {
      try {
        nap();
      } catch (...) {
        EXPECT_TRUE(cancelled());
      }
      nap();
    });
    stubborn.cancel();
    EXPECT_TRUE(absl::IsCancelled(stubborn.status()));
    EXPECT_EQ(elapsed(), 0);
  });
}

TEST_F(Tasks, CancellingOneThatHasEndedLeavesItsWorkAlone) {
  run([] {
    const auto starter = async([] { return async([] { sleep(1ms); }); });
    starter.cancel();
    EXPECT_TRUE(starter->ok());
  });
}

TEST_F(Tasks, InnerFallbackWinsAtASharedDeadline) {
  run([] {
    const Scope scope({.timeout = 5ms});
    EXPECT_EQ(*async([] { return yield(), value_in(10, 1).value_or(7); }), 7);
  });
}

TEST_F(Tasks, CanBeCancelledAndJoinedFromAnotherThread) {
  Loop().run([] {
    auto task = async(nap);
    const Proxy<void> result = task;  // NOLINT(cppcoreguidelines-slicing): it owns nothing.
    const std::jthread other([task = std::move(task)] { task.cancel(); });
    EXPECT_TRUE(absl::IsCancelled(result.status()));
  });
}

TEST_F(Tasks, OneThatCannotBeWaitedForIsCancelledWithAWarning) {
  Loop loop;
  Task<void> task = loop.run([] { return async(nap); });
  const Proxy<void> result = task;  // NOLINT(cppcoreguidelines-slicing): it owns nothing.
  task = {};
  EXPECT_EQ(take_diagnostic().kind, Diagnostic::Kind::kWarning);
  EXPECT_TRUE(absl::IsCancelled(loop.run([&] { return result.status(); })));
}

using Temporaries = LoopTest;

Task<int> task_of(int milliseconds) {
  return async([milliseconds] {
    sleep(milliseconds * 1ms);
    return milliseconds;
  });
}

TEST_F(Temporaries, MovedIntoProxiesRunTogetherAndAreWaitedForAtTheEnd) {
  run([&] {
    {
      std::vector<Proxy<int>> proxies;
      // NOLINTNEXTLINE(performance-inefficient-vector-operation): growing moves the owners too.
      for (int i = 0; i < 10; ++i) proxies.push_back(task_of(100));
      Proxy<int> assigned;
      assigned = task_of(150);
      EXPECT_EQ(elapsed(), 0);
      EXPECT_EQ((*all(proxies)).size(), 10U);
      EXPECT_EQ(elapsed(), 100);
    }
    EXPECT_EQ(elapsed(), 150);
  });
}

TEST_F(Temporaries, ThatLoseARaceOrTimeOutAreCancelled) {
  run([&] {
    EXPECT_EQ(*any(task_of(10), task_of(5000)), 10);
    EXPECT_FALSE(task_of(5000).timeout(10ms).ok());
    EXPECT_EQ(*quorum(1, task_of(5000), task_of(10)), std::vector{10});
    EXPECT_EQ(*any(task_of(5000).then([](int n) { return -n; }), task_of(10)), 10);
    std::vector<Task<int>> tasks;
    for (const int length : {5000, 10}) tasks.push_back(task_of(length));
    EXPECT_EQ(*any(std::move(tasks)), 10);
    for (const auto& first : as_completed(task_of(5000), task_of(10))) {
      EXPECT_EQ(*first, 10);
      break;
    }
    EXPECT_EQ(elapsed(), 60);
  });
}

TEST_F(Temporaries, BelongToWhatIsDerivedFromThemAndHoldUpNoStatement) {
  run([&] {
    const auto both = all(task_of(10), task_of(20));
    const auto doubled = task_of(20).then([](int n) { return 2 * n; });
    const auto limited = task_of(5000).timeout(20ms).or_else([](const absl::Status&) { return 0; });
    EXPECT_EQ(elapsed(), 0);
    EXPECT_EQ(*both, std::tuple(10, 20));
    EXPECT_EQ(doubled + limited, 40);
    EXPECT_EQ(*all(task_of(1), task_of(2)), std::tuple(1, 2));
    EXPECT_EQ(elapsed(), 22);
  });
}

TEST_F(Temporaries, HaveEndedWhenTheirOwnerHasGoneAndAreNotCancelledForBeingUnread) {
  run([&] {
    int ended = 0;
    const auto write = [&] {
      sleep(5ms);
      ++ended;
    };
    (void)all(async(write), async(write));
    EXPECT_EQ(ended, 2);
    const auto slow_to_stop = [&] {
      const OnExit clean_up(write);
      nap();
    };
    EXPECT_FALSE(async(slow_to_stop).timeout(1ms).ok());
    EXPECT_EQ(ended, 3);
  });
}

TEST_F(Temporaries, AreTheOnlyTasksThatACombinatorCancels) {
  run([] {
    const auto named = task_of(50);
    EXPECT_EQ(*any(named, task_of(10)), 10);
    EXPECT_EQ(*named, 50);
  });
}

using CancelledReaders = LoopTest;

TEST_F(CancelledReaders, GetNoFallbackForAReadThatWasCancelledWithThem) {
  run([] {
    Scope scope;
    const auto known = settled(1);
    const auto down = failed<int>(absl::UnavailableError("down"));
    const auto read = task_of(1000);
    const auto patched = read.or_else([](const absl::Status&) { return 0; });
    const auto inspected =
        all_settled(read).then([](const auto& each) { return std::get<0>(each).value_or(0); });
    const auto either = any(down, read);
    bool told = false;
    read.on_settled([&](const Proxy<int>& result) { told = !result.ok(); });
    offload([&] { scope.cancel(); });
    {
      const Scope until_all_have_settled({.shield = true});
      sleep(1ms);
    }

    EXPECT_THROW(read.value_or(0), Cancelled);
    EXPECT_THROW(read.ok(), Cancelled);
    EXPECT_THROW((void)read.status(), Cancelled);
    EXPECT_THROW(*read, Cancelled);
    EXPECT_THROW(*patched, Cancelled);
    EXPECT_THROW(*inspected, Cancelled);
    EXPECT_THROW(either.value_or(0), Cancelled);
    EXPECT_TRUE(told);
    EXPECT_EQ(*known + down.value_or(2), 3);
  });
}

// A result that never comes, and counts how often the search for cycles asks what blocks it.
class CountsSearches final : public internal::Operation {
 public:
  explicit CountsSearches(int& count) : Operation(internal::nearest_loop(), {}), count_(count) {}
  void list_blockers(std::vector<State*>& /*blockers*/) const override { ++count_; }

 private:
  void start() override {}

  int& count_;
};

TEST_F(Cycles, SearchIsLinearWhenManyTasksWaitForOneLargeCombinator) {
  constexpr int kSize = 400;
  int visits = 0;
  run([&] {
    std::vector<Proxy<void>> inputs(kSize);
    for (auto& input : inputs) {
      input = internal::Access::proxy<void>((new CountsSearches(visits))->launch());
    }
    const auto shared = all(inputs);
    std::vector<Task<bool>> tasks(kSize);
    for (int i = 0; i < kSize; ++i) {
      tasks[i] = async([&, i] {
        sleep((i + 1) * 1ms);
        return shared.then([] {}).ok();
      });
    }
    // Somebody waits for the task that waits for them all, so a search has passed through each.
    const auto parent = async([&] { return yield(), all(tasks).ok(); });
    EXPECT_FALSE(async([&] { return *parent; }).timeout(1s).ok());
    shared.cancel();
  });
  EXPECT_GE(visits, kSize);
  EXPECT_LE(visits, 4 * kSize);
}

TEST_F(Cycles, AreFoundInRandomGraphsExactlyWhereAPlainSearchFindsThem) {
  constexpr std::size_t kTasks = 90;
  set_log_hook([](const Diagnostic& /*each_cycle*/) {});
  for (unsigned seed = 0; seed < 10; ++seed) {
    run([&] {
      std::mt19937 random(seed);
      std::vector<std::vector<std::size_t>> edges(kTasks);
      const auto leads_to = [&](std::vector<std::size_t> open, std::size_t goal) {
        std::vector<bool> seen(kTasks);
        for (std::size_t i = 0; i < open.size(); ++i) {
          if (seen[open[i]]) continue;
          seen[open[i]] = true;
          const std::vector<std::size_t>& next = edges[open[i]];
          open.insert(open.end(), next.begin(), next.end());
        }
        return static_cast<bool>(seen[goal]);
      };
      int expected = 0;
      int found = 0;
      std::vector<Proxy<void>> tasks(kTasks);
      TaskGroup group;
      for (std::size_t self = 0; self < kTasks; ++self) {
        tasks[self] = group.async([&, self] {
          sleep((1 + (random() % 500)) * 1ms);
          std::vector<std::size_t> chosen(1 + (random() % 4));
          std::vector<Proxy<void>> awaited;
          for (std::size_t& other : chosen) {
            other = random() % kTasks;
            awaited.push_back(tasks[other]);
          }
          const bool closes_cycle = leads_to(chosen, self);
          if (!closes_cycle) edges[self] = chosen;
          expected += closes_cycle ? 1 : 0;
          // Only a cycle makes this return.
          EXPECT_TRUE(absl::IsFailedPrecondition(all(awaited).status()) && closes_cycle);
          ++found;
          nap();
        });
      }
      sleep(1s);
      EXPECT_GT(expected, 0);
      EXPECT_EQ(found, expected);
      group.cancel();
    });
  }
}

TEST_F(Cycles, WaitThatClosesOneFailsAndNamesItsTasks) {
  run([&] {
    Task<int> second;
    const auto line = std::source_location::current().line() + 1;
    const auto first = async([&] { return yield(), *second; });
    second = async([&] { return std::get<0>(*all(first.then([](int n) { return n; }))); });
    EXPECT_TRUE(absl::IsFailedPrecondition(second.status()));
    const Diagnostic diagnostic = take_diagnostic();
    EXPECT_EQ(diagnostic.kind, Diagnostic::Kind::kWaitCycle);
    EXPECT_TRUE(contains(diagnostic.message, "task_test.cc:" + std::to_string(line)));
    EXPECT_TRUE(contains(diagnostic.message, "task_test.cc:" + std::to_string(line + 1)));

    Task<void> selfish = async([&] { yield(), *selfish; });
    EXPECT_TRUE(throws("cycle", [&] { *selfish; }));
    take_diagnostic();
  });
}

TEST_F(Cycles, WaitWithAWayOutIsNone) {
  run([] {
    Task<int> racer = async([&] { return yield(), *any(racer, value_in(1, 1)); });
    EXPECT_EQ(*racer, 1);

    Task<bool> parent = async([&] {
      yield();
      const auto child = async([&] { *parent; });
      const auto grandchild = async([&] { return parent.timeout(1ms).ok(); });
      child.cancel();
      return child.ok() || *grandchild;
    });
    EXPECT_FALSE(*parent);
  });
}

TEST_F(Groups, WaitCoversTasksThatMembersAddAndEndedOnesAreForgotten) {
  run([&] {
    TaskGroup group;
    const auto first = group.async([&] {
      sleep(1ms);
      group.async([] { sleep(5ms); });
      return 1;
    });
    EXPECT_EQ(*first, 1);
    EXPECT_EQ(group.size(), 1U);
    group.wait();
    EXPECT_EQ(elapsed(), 6);
  });
}

TEST_F(Groups, FailureCancelsTheRestAndIsThrownOnceAllHaveEnded) {
  run([&] {
    TaskGroup group;
    group.async([] {
      const OnExit clean_up([] { sleep(2ms); });
      nap();
    });
    group.add(async([] { *failure_in(3, "down"); }));
    EXPECT_TRUE(throws("down", [&] { group.wait(); }));
    EXPECT_EQ(elapsed(), 5);
    EXPECT_TRUE(absl::IsCancelled(group.async(nap).status()));
  });
}

TEST_F(Groups, CancelledMemberIsNoFailureButACancelledOwnerHearsOfIt) {
  run([] {
    TaskGroup group;
    const auto survivor = group.async([] { sleep(1ms); });
    group.async(nap).cancel();
    group.wait();
    EXPECT_TRUE(survivor.ok());

    Scope scope;
    group.async([&] { scope.cancel(); });
    EXPECT_THROW(group.wait(), Cancelled);
  });
}

TEST_F(Groups, DestructorWaitsOrCancelsAllAtOnceAndReportsAnUnthrownFailure) {
  run([&] {
    TaskGroup().async([] { *failure_in(3, "unheard"); });
    EXPECT_TRUE(contains(take_diagnostic().message, "unheard"));
    EXPECT_TRUE(throws("owner", [] {
      TaskGroup group;
      for (int i = 0; i < 3; ++i) {
        group.async([] {
          const OnExit clean_up([] { sleep(2ms); });
          nap();
        });
      }
      throw std::runtime_error("owner");
    }));
    EXPECT_EQ(elapsed(), 5);
  });
}

TEST_F(Groups, LongLineOfTasksThatEachStartTheNextEndsWithoutRecursion) {
  int left = 2000;
  Loop({.stack_bytes = std::size_t{64} * 1024}).run([&] {
    TaskGroup group;
    std::function<void()> step = [&] {
      yield();
      if (--left > 0) group.async(step);
    };
    group.async(step);
    group.wait();
  });
  EXPECT_EQ(left, 0);
}

class Account {
 public:
  // Loses money unless deposits take turns.
  int deposit(int amount) {
    if (amount < 0) throw std::range_error("negative");
    const int before = balance_;
    sleep(1ms);
    return balance_ = before + amount;
  }
  int balance() const { return balance_; }

 private:
  int balance_ = 0;
};

TEST_F(Actors, MessagesRunOneAtATimeInOrderAndAFailureReachesOnlyItsCaller) {
  run([&] {
    const Actor<Account> account;
    const auto first = account.async(&Account::deposit, 1);
    const auto bad = account.async(&Account::deposit, -1);
    account.send(&Account::deposit, value_in(0, 10));
    const auto last = account.async(
        [](Account& self, std::unique_ptr<int> amount) { return self.deposit(*amount); },
        std::make_unique<int>(100));
    EXPECT_EQ(*last, 111);
    EXPECT_EQ(*first, 1);
    EXPECT_THROW(*bad, std::range_error);
    EXPECT_EQ(elapsed(), 3);
  });
}

TEST_F(Actors, NoMessageIsLostWithItsProxyScopeActorOrLoop) {
  int seen = 0;
  run([&] {
    const Actor<Account> account;
    (void)account.async(&Account::deposit, 1);
    Scope scope;
    scope.cancel();
    account.send(&Account::deposit, 2);
    account.send(&Account::deposit, -1);
    account.send([&](const Account& self) { seen = self.balance(); });
  });
  EXPECT_EQ(seen, 3);
  EXPECT_TRUE(contains(take_diagnostic().message, "negative"));
}

TEST_F(Actors, CancellingWithdrawsOrStopsAMessageAndTheActorGoesOn) {
  run([] {
    const Actor<Account> account;
    account.async(&Account::deposit, 1).cancel();
    const auto running = account.async(&Account::deposit, 10);
    const auto queued = account.async(&Account::deposit, 100);
    const auto last = account.async(&Account::deposit, 1000);
    yield();
    queued.cancel();
    running.cancel();
    EXPECT_EQ(*last, 1000);
    EXPECT_TRUE(absl::IsCancelled(running.status()) && absl::IsCancelled(queued.status()));
  });
}

TEST_F(Actors, WaitingForALaterMessageOfOnesOwnActorIsACycle) {
  run([&] {
    const Actor<Account> one;
    const Actor<Account> two;
    const auto ask_one = [&](Account&) { return *one.async(&Account::balance); };
    EXPECT_TRUE(throws("cycle", [&] { *one.async(ask_one); }));
    EXPECT_EQ(take_diagnostic().kind, Diagnostic::Kind::kWaitCycle);
    EXPECT_TRUE(throws("cycle", [&] { *one.async([&](Account&) { *two.async(ask_one); }); }));
    take_diagnostic();
    EXPECT_EQ(*two.async(ask_one), 0);
  });
}

TEST_F(Actors, DrainWaitsForMessagesOnTheSharedLoop) {
  const Promise<void> gate;
  const auto message = Actor<int>().async([&](int /*object*/) { *gate.proxy(); });
  EXPECT_FALSE(drain(1ms));
  gate.set_value();
  EXPECT_TRUE(drain(1h));
  EXPECT_TRUE(message.ok());
}

TEST_F(Actors, TakeMessagesFromManyThreadsAndRefuseThemOnceTheirLoopHasGone) {
  const auto add = [](int& count) { return ++count; };
  const Actor<int> counter(0);
  {
    std::vector<std::jthread> threads(3);
    for (auto& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 100; ++i) counter.send(add);
      });
    }
  }
  EXPECT_EQ(*counter.async(add), 301);

  const auto orphan = Loop().run([] { return Actor<int>(); });
  EXPECT_TRUE(throws("loop was destroyed", [&] { *orphan.async(add); }));
}

}  // namespace
}  // namespace fanout::test
