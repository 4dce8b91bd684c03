// The cache against a simple model of its manual, under random gets, puts, invalidations, failures
// and time. The model knows only bounds, since jitter and eviction are the cache's to choose.

#include <absl/strings/str_cat.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "fanout/base/retry_after.h"
#include "fanout/proxy/cache.h"
#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;

constexpr int kKeys = 6;
constexpr std::size_t kValueBytes = 1000;
constexpr Duration kTtl = 1s;
constexpr Duration kStale = 2s;
constexpr Duration kNotFoundTtl = 500ms;

struct Item {
  std::size_t bytes_used() const { return kValueBytes; }

  int version;
  std::shared_ptr<int> counted;
};

// What the model knows of one key.
struct Known {
  std::optional<int> version;  // Of the value that may be kept.
  TimePoint filled_at;
  int failures = 0;
  TimePoint failed_at;
  TimePoint no_fill_before;
  TimePoint no_pause_after;
  std::optional<int> running;  // The version of the fill whose result will be kept.
};

class Simulation {
 public:
  // With room for every key nothing is evicted, and so more can be expected.
  Simulation(std::uint64_t seed, int room)
      : random_(seed),
        room_(room),
        cache_({.ttl = kTtl,
                .stale = kStale,
                .not_found_ttl = kNotFoundTtl,
                .max_bytes = room * (kValueBytes + sizeof(int))},
               [this](int key) { return fill(key); }) {}

  void step() {
    const int key = below(kKeys);
    const int choice = below(100);
    if (choice < 70) {
      get(key);
    } else if (choice < 73) {
      cache_.invalidate(key);
      known_[key] = {};
    } else if (choice < 75) {
      cache_.put(key, {++versions_, counted_});
      keep(key, versions_);
    } else if (choice < 77) {
      is_down_ = !is_down_;
    } else {
      sleep(below(20) == 0 ? below(4000) * 1ms : below(100) * 1ms);
    }
    sleep(kStep);
    std::erase_if(waiting_, [](const Waiting& each) { return has_been_answered(each); });
    EXPECT_LE(cache_.size(), room_);
    EXPECT_LE(counted_.use_count() - 1, room_) << "values are alive that the cache does not count";
  }

  void finish() {
    sleep(1h);
    for (const Waiting& each : waiting_) EXPECT_TRUE(has_been_answered(each));
    waiting_.clear();
    EXPECT_EQ(cache_.size(), 0U);
    EXPECT_EQ(counted_.use_count(), 1);
  }

 private:
  // Lets a new fill begin, and is odd so that no fill ends at the very instant of a step.
  static constexpr Duration kStep = 1001ns;

  struct Waiting {
    Proxy<Item> proxy;
    int version;
  };

  static bool has_been_answered(const Waiting& each) {
    if (!each.proxy.ready()) return false;
    EXPECT_EQ(each.proxy.ok() ? absl::StrCat(each.proxy->version) : each.proxy.status().message(),
              absl::StrCat(each.version));
    return true;
  }

  int below(int count) { return static_cast<int>(random_() % count); }

  void get(int key) {
    const Known known = known_[key];
    const TimePoint time = now();
    const Duration age = time - known.filled_at;
    const Proxy<Item> proxy = cache_.get(key);
    if (!proxy.ready()) {
      EXPECT_FALSE(room_ == kKeys && known.version && age < kTtl * 0.9 + kStale) << "it was lost";
      sleep(kStep);
      ASSERT_TRUE(known_[key].running);
      waiting_.push_back({proxy, *known_[key].running});
    } else if (proxy.ok()) {
      EXPECT_EQ(proxy->version, known.version);
      EXPECT_LT(age, kTtl + kStale);
      sleep(kStep);
      EXPECT_TRUE(age < kTtl || time < known.no_pause_after || known_[key].running) << "no refresh";
    } else {
      EXPECT_LT(time, known.no_pause_after);
    }
  }

  Item fill(int key) {
    Known& known = known_[key];
    EXPECT_FALSE(known.running);
    EXPECT_GE(now(), known.no_fill_before);
    EXPECT_FALSE(room_ == kKeys && known.version && now() - known.filled_at < kTtl * 0.9);
    const int version = ++versions_;
    known.running = version;
    sleep(below(200) * 1ms + 500us);

    absl::Status answer;
    if (is_down_ || below(10) == 0) {
      answer = {is_down_ ? absl::StatusCode::kUnavailable : absl::StatusCode::kNotFound,
                absl::StrCat(version)};
      if (is_down_ && below(8) == 0) internal::set_retry_after(answer, 7s);
    }
    if (known.running == version) answer.ok() ? keep(key, version) : note_failure(known, answer);
    if (!answer.ok()) throw Error(answer);
    return {version, counted_};
  }

  void keep(int key, int version) {
    known_[key] = {};
    known_[key].version = version;
    known_[key].filled_at = now();
  }

  static void note_failure(Known& known, const absl::Status& failure) {
    known.running.reset();
    if (absl::IsNotFound(failure)) {
      known = {};
      known.no_fill_before = known.no_pause_after = now() + kNotFoundTtl;
      return;
    }
    known.failures = now() - known.failed_at < 1min ? known.failures + 1 : 1;
    known.failed_at = now();
    const Duration backoff = std::min<Duration>(50ms * (1 << std::min(known.failures, 10)), 5s);
    const Duration asked = internal::retry_after(failure).value_or(0s);
    known.no_fill_before = now() + std::max(asked, known.failures > 1 ? backoff * 4 / 5 : 0s);
    known.no_pause_after = now() + std::max<Duration>(asked, known.failures > 1 ? 5s : 100ms);
  }

  std::mt19937_64 random_;
  const int room_;
  const std::shared_ptr<int> counted_ = std::make_shared<int>();
  const Cache<int, Item> cache_;
  std::array<Known, kKeys> known_;
  std::vector<Waiting> waiting_;
  int versions_ = 0;
  bool is_down_ = false;
};

using CacheModelTest = LoopTest;

TEST_F(CacheModelTest, GivesOnlyWhatItMayAndFillsOnlyWhenItMust) {
  set_log_hook([](const Diagnostic& diagnostic) {
    if (diagnostic.kind == Diagnostic::Kind::kStalledLoop) return;
    EXPECT_TRUE(contains(diagnostic.message, "a refresh failed"));
  });
  for (std::uint64_t seed = 1; seed <= 30 && !HasFailure(); ++seed) {
    run([&] {
      Simulation simulation(seed, seed % 2 == 0 ? kKeys : 3);
      for (int step = 0; step < 1500 && !HasFailure(); ++step) {
        SCOPED_TRACE(absl::StrCat("seed ", seed, ", step ", step));
        simulation.step();
      }
      simulation.finish();
    });
  }
}

}  // namespace
}  // namespace fanout::test
