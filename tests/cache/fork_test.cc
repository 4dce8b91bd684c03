#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <thread>
#include <vector>

#include "fanout/loop/event.h"
#include "fanout/loop/loop.h"
#include "fanout/proxy/batched_fill.h"
#include "fanout/proxy/cache.h"
#include "fanout/proxy/task.h"

namespace fanout {
namespace {

bool holds_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    std::_Exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(CacheAfterFork, KeepsItsValuesAndFillsAfreshWhatTheParentWasFilling) {
  const auto entered = std::make_shared<Event>();
  const auto gate = std::make_shared<Event>();
  const pid_t parent = getpid();
  const Cache<int, pid_t> cache({.timeout = std::chrono::hours(1), .max_fills = 1}, [=](int key) {
    if (key == 1 && getpid() == parent) {
      entered->set();
      gate->wait();
    }
    return getpid();
  });
  EXPECT_EQ(*cache.get(0), parent);
  const auto running = cache.get(1);
  entered->wait();
  EXPECT_TRUE(
      holds_in_a_child([&] { return *cache.get(0) == parent && *cache.get(1) == getpid(); }));
  gate->set();
  EXPECT_EQ(*running, parent);
}

TEST(CacheAfterFork, JoinsNoBatchOfTheParent) {
  const auto fetch = [](const std::vector<int>& keys) {
    return std::map<int, std::size_t>{{keys.back(), keys.size()}};
  };
  const BatchedFill<int, std::size_t> fill(fetch, {.window = std::chrono::hours(1)});
  Loop({.virtual_time = true}).run([&] {
    const auto open = async([&] { return fill(0); });
    EXPECT_TRUE(holds_in_a_child(
        [&] { return Loop({.virtual_time = true}).run([&] { return fill(1); }) == 1; }));
    EXPECT_EQ(*open, 1U);
  });
}

TEST(CacheAfterFork, InheritsNoLockFromAnotherThread) {
  const Cache<int, int> cache({}, [](int key) { return key; });
  cache.put(0, 0);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(*cache.get(0), 0);
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      cache.put(1, 1);
      (void)cache.get(1);
    }
  });
  for (int i = 0; i < 20; ++i) {
    ASSERT_TRUE(holds_in_a_child([&] {
      cache.clear();
      return cache.size() == 0;
    }));
  }
}

}  // namespace
}  // namespace fanout
