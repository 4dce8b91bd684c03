#include <latch>
#include <memory>
#include <stdexcept>
#include <thread>

#include "fanout/loop/event.h"
#include "fanout/loop/local.h"
#include "fanout/loop/offload.h"
#include "fanout/loop/queue.h"
#include "fanout/loop/scope.h"
#include "fanout/loop/semaphore.h"
#include "fanout/proxy/task_group.h"
#include "tests/loop/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Sync = LoopTest;
using Offload = LoopTest;

TEST_F(Sync, SemaphoreAdmitsInOrderOfArrivalAndNobodyBarges) {
  run([&] {
    Semaphore semaphore(1);
    std::string order;
    auto held = semaphore.acquire();
    TaskGroup group;
    for (const char name : {'a', 'b', 'c'}) {
      group.async([&, name] {
        const auto permit = semaphore.acquire();
        order += name;
      });
    }
    held.release();
    EXPECT_FALSE(semaphore.try_acquire());
    const auto last = semaphore.acquire();
    EXPECT_EQ(order, "abc");
  });
  EXPECT_TRUE(throws("at least one slot", [] { Semaphore none(0); }));
}

TEST_F(Sync, SemaphoreLosesNoSlotToCancellationOnEitherSideOfTheHandOver) {
  for (const bool cancel_first : {true, false}) {
    run([&] {
      Semaphore semaphore(1);
      auto held = semaphore.acquire();
      const auto first = async([&] { const auto permit = semaphore.acquire(); });
      const auto second = async([&] { const auto permit = semaphore.acquire(); });
      if (cancel_first) first.cancel();
      held.release();
      first.cancel();
      EXPECT_TRUE(second.ok());
      EXPECT_EQ(first.ok(), !cancel_first);
      const auto only = semaphore.try_acquire();
      EXPECT_TRUE(only);
      EXPECT_FALSE(semaphore.try_acquire());
    });
  }
}

TEST_F(Sync, EveryWaitEndsAtTheDeadline) {
  run([&] {
    Mutex mutex;
    Event event;
    Queue<int> queue(0);
    mutex.lock();
    const Scope scope({.timeout = 5ms});
    EXPECT_TRUE(throws("DEADLINE_EXCEEDED", [&] { mutex.lock(); }));
    EXPECT_TRUE(throws("DEADLINE_EXCEEDED", [&] { event.wait(); }));
    EXPECT_TRUE(throws("DEADLINE_EXCEEDED", [&] { queue.push(1); }));
    EXPECT_TRUE(throws("DEADLINE_EXCEEDED", [&] { queue.pop(); }));
    EXPECT_EQ(elapsed(), 5);
    mutex.unlock();
    EXPECT_TRUE(mutex.try_lock());
  });
}

TEST_F(Sync, MutexExcludesAcrossSuspensionsLoopsAndThreads) {
  Mutex mutex;
  int count = 0;
  const auto add = [&] {
    for (int i = 0; i < 200; ++i) {
      const std::lock_guard lock(mutex);
      const int before = count;
      yield();
      count = before + 1;
    }
  };
  const auto add_twice = [&] {
    Loop().run([&] {
      const auto other = async(add);
      add();
    });
  };
  {
    const std::jthread plain(add);
    const std::jthread loop(add_twice);
    add_twice();
  }
  EXPECT_EQ(count, 1000);
}

TEST_F(Sync, EventWakesAllWaitersEvenIfResetAtOnce) {
  run([&] {
    Event event;
    const auto first = async([&] { event.wait(); });
    const auto dropped = async([&] { event.wait(); });
    const auto second = async([&] { event.wait(); });
    dropped.cancel();
    event.set();
    EXPECT_TRUE(event.is_set());
    event.wait();
    event.reset();
    EXPECT_FALSE(event.is_set());
    EXPECT_TRUE(first.ok() && second.ok());
    EXPECT_FALSE(dropped.ok());
  });
}

TEST_F(Sync, QueueKeepsTheOrderOfWaitingPushes) {
  run([&] {
    Queue<int> queue(2);
    TaskGroup pushes;
    for (int i = 0; i < 5; ++i) pushes.async([&, i] { queue.push(i); });
    EXPECT_EQ(queue.size(), 2U);
    EXPECT_EQ(queue.pop(), 0);
    EXPECT_FALSE(queue.try_push(9));
    for (int i = 1; i < 5; ++i) EXPECT_EQ(queue.try_pop(), i);
    EXPECT_FALSE(queue.try_pop());
  });
}

TEST_F(Sync, QueueLosesNoItemToCancellation) {
  run([&] {
    Queue<std::unique_ptr<int>> queue(0);
    auto item = std::make_unique<int>(7);
    const auto push = async([&] { queue.push(std::move(item)); });
    push.cancel();
    EXPECT_FALSE(queue.try_pop());
    ASSERT_TRUE(item);

    const auto too_early = async([&] { return **queue.pop(); });
    const auto too_late = async([&] { return **queue.pop(); });
    too_early.cancel();
    queue.push(std::move(item));
    too_late.cancel();
    EXPECT_FALSE(too_early.ok());
    EXPECT_EQ(*too_late, 7);
  });
}

TEST_F(Sync, ClosedQueueRefusesPushesAndDrains) {
  run([&] {
    Queue<int> full(1);
    Queue<int> empty(1);
    full.push(1);
    const auto push = async([&] { full.push(2); });
    const auto pop = async([&] { return empty.pop(); });
    full.close();
    empty.close();
    EXPECT_TRUE(absl::IsFailedPrecondition(push.status()));
    EXPECT_FALSE(*pop);
    EXPECT_TRUE(throws("closed", [&] { empty.push(3); }));
    EXPECT_EQ(full.pop(), 1);
    EXPECT_FALSE(full.pop());
  });
}

TEST_F(Sync, QueueCarriesItemsFromAThreadToALoop) {
  Queue<int> queue(3);
  const std::jthread producer([&] {
    for (int i = 0; i < 1000; ++i) queue.push(i);
    queue.close();
  });
  int next = 0;
  run([&] {
    while (const auto item = queue.pop()) ASSERT_EQ(*item, next++);
  });
  EXPECT_EQ(next, 1000);
}

Local<int> request;

TEST_F(Offload, RunsOnAnotherThreadInTheCallersContextAndRethrows) {
  run([&] {
    request = 7;
    EXPECT_NE(offload([] { return std::this_thread::get_id(); }), std::this_thread::get_id());
    EXPECT_EQ(*offload([] { return std::make_unique<int>(*request); }), 7);
    EXPECT_THROW(offload([] { throw std::range_error("far"); }), std::range_error);
  });
  run([&] { EXPECT_EQ(offload([] { return *request; }), 0); });
  EXPECT_EQ(offload([] { return std::this_thread::get_id(); }), std::this_thread::get_id());
}

TEST_F(Offload, LeavesTheLoopFreeWhileVirtualTimeStandsStill) {
  run([&] {
    std::latch gate(1);
    const auto sleeper = async([] { sleep(1ms); });
    const auto work = async([&] { offload([&] { gate.wait(); }); });
    yield();
    gate.count_down();
    work.wait();
    EXPECT_EQ(elapsed(), 0);
  });
}

TEST_F(Offload, RunningFunctionSeesCancellationAndIsWaitedFor) {
  run([&] {
    Event started;
    const auto work = async([&] {
      return offload([&] {
        started.set();
        return thrown_by([] { Event().wait(); });
      });
    });
    started.wait();
    work.cancel();
    EXPECT_EQ(*work, "Cancelled");
  });
}

TEST_F(Offload, DestroyedLoopCancelsAndWaitsForTheFunction) {
  Event started;
  std::string outcome;
  {
    Loop loop;
    loop.spawn([&] {
      offload([&] {
        started.set();
        outcome = thrown_by([] { Event().wait(); });
      });
    });
    loop.run([&] { started.wait(); });
  }
  EXPECT_EQ(outcome, "Cancelled");
}

TEST_F(Offload, PoolIsBoundedAndQueuedFunctionsCanBeWithdrawn) {
  run([&] {
    const unsigned workers = std::thread::hardware_concurrency() + 4;
    std::latch all_busy(workers);
    std::latch gate(1);
    TaskGroup group;
    for (unsigned i = 0; i < workers; ++i) {
      group.async([&] {
        offload([&] {
          all_busy.count_down();
          gate.wait();
        });
      });
    }
    all_busy.wait();
    const auto withdrawn = async([] { offload([] { ADD_FAILURE(); }); });
    const auto queued = async([] { return offload([] { return 1; }); });
    withdrawn.cancel();
    EXPECT_TRUE(absl::IsCancelled(withdrawn.status()));
    EXPECT_FALSE(queued.ready());
    gate.count_down();
    EXPECT_EQ(*queued, 1);
  });
}

}  // namespace
}  // namespace fanout::test
