#include "fanout/proxy/cache.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <functional>
#include <latch>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "fanout/loop/event.h"
#include "fanout/loop/local.h"
#include "fanout/loop/metrics.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/task.h"
#include "fanout/proxy/trace_scope.h"
#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;

Local<std::string> visitor;

class CacheTest : public LoopTest {
 protected:
  // A fill takes 10 ms, and gives its key and its own number.
  Cache<std::string, std::string> make(const CacheOptions& options) {
    return {options, [this](const std::string& key) {
              const int number = ++fills_;
              sleep(10ms);
              if (down_) throw Error(absl::UnavailableError("down"));
              return key + std::to_string(number);
            }};
  }

  int fills_ = 0;
  bool down_ = false;
};

TEST_F(CacheTest, KeepsAValueForItsTtl) {
  run([&] {
    const auto cache = make({.ttl = 1s, .jitter = 0});
    EXPECT_FALSE(cache.get("a").ready());
    EXPECT_EQ(*cache.get("a"), "a1");
    sleep(999ms);
    EXPECT_TRUE(cache.get("a").ready());
    EXPECT_EQ(*cache.get("a"), "a1");
    sleep(1ms);
    EXPECT_EQ(*cache.get("a"), "a2");
    EXPECT_EQ(*cache.get("b"), "b3");
  });
}

TEST_F(CacheTest, TenThousandAskersCauseOneFill) {
  run([&] {
    const auto cache = make({});
    std::vector<Proxy<std::string>> asked(10'000);
    for (auto& one : asked) one = cache.get("a");
    for (auto& one : asked) ASSERT_EQ(*std::move(one), "a1");
    EXPECT_EQ(fills_, 1);
    EXPECT_EQ(*cache.get("a"), "a1");
  });
}

TEST_F(CacheTest, FillHasNothingOfTheAskers) {
  run([&] {
    const Cached<std::string> seen({.timeout = 3s}, [] {
      EXPECT_EQ(current_deadline(), now() + 3s);
      EXPECT_EQ(internal::current_context().metadata(), nullptr);
      EXPECT_FALSE(internal::current_context().span);
      return *visitor;
    });
    const TraceScope trace;
    const Scope scope({.timeout = 1s, .metadata = {{"authorization", "alice"}}});
    visitor = "alice";
    EXPECT_EQ(*seen.get(), "");
    EXPECT_EQ(*visitor, "alice");
  });
}

TEST_F(CacheTest, AnAskerWhoLeavesHarmsNobody) {
  run([&] {
    const auto cache = make({});
    auto first = async([&] { return *cache.get("a"); });
    const auto cancelled = cache.get("a");
    const auto patient = cache.get("a");
    first.cancel();
    cancelled.cancel();
    {
      const Scope hurry({.timeout = 1ms});
      EXPECT_TRUE(absl::IsDeadlineExceeded(cache.get("a").status()));
    }
    EXPECT_TRUE(absl::IsCancelled(cancelled.status()));
    EXPECT_EQ(*patient, "a1");
    cache.get("a").cancel();
    EXPECT_EQ(*cache.get("a"), "a1");
  });
}

TEST_F(CacheTest, FillMayReturnAProxyAndOutliveTheCache) {
  run([&] {
    const auto asked = Cache<int, int>({}, [](int key) { return value_in(5, key + 1); }).get(1);
    EXPECT_EQ(*asked, 2);
    const Cached<int> of_task({}, [] { return async([] { return 7; }); });
    EXPECT_EQ(*of_task.get(), 7);
  });
}

TEST_F(CacheTest, AFailureReachesAllAskersAndTheNextTriesAgain) {
  run([&] {
    const auto cache = make({});
    down_ = true;
    const auto one = cache.get("a");
    const auto other = cache.get("a");
    EXPECT_TRUE(absl::IsUnavailable(one.status()));
    EXPECT_TRUE(absl::IsUnavailable(other.status()));
    down_ = false;
    EXPECT_EQ(*cache.get("a"), "a2");
  });
}

TEST_F(CacheTest, StaleValueIsGivenAtOnceAndOutlivesAFailedFill) {
  run([&] {
    const auto cache = make({.ttl = 1s, .stale = 1s, .name = "teas"});
    EXPECT_EQ(*cache.get("a"), "a1");
    sleep(1s);
    down_ = true;
    for (int i = 0; i < 3; ++i) EXPECT_EQ(*cache.get("a"), "a1");
    EXPECT_EQ(elapsed(), 1010);
    sleep(110ms);
    EXPECT_EQ(fills_, 2);
    EXPECT_TRUE(contains(take_diagnostic().message, "cache teas: a refresh failed: down"));
    down_ = false;
    EXPECT_EQ(*cache.get("a"), "a1");
    sleep(20ms);
    EXPECT_EQ(*cache.get("a"), "a3");
    sleep(2s);
    EXPECT_EQ(*cache.get("a"), "a4");
  });
}

TEST_F(CacheTest, FillThatBeganBeforeInvalidateIsNotKept) {
  run([&] {
    const auto cache = make({.stale = 1h});
    const auto early = cache.get("a");
    sleep(5ms);
    cache.invalidate("a");
    EXPECT_EQ(*early, "a1");
    EXPECT_EQ(cache.size(), 0U);
    const auto second = cache.get("a");
    sleep(5ms);
    cache.clear();
    EXPECT_EQ(*cache.get("a"), "a3");
    EXPECT_EQ(*second, "a2");
    EXPECT_EQ(*cache.get("a"), "a3");
    cache.invalidate("a");
    EXPECT_EQ(*cache.get("a"), "a4");
  });
}

TEST_F(CacheTest, HungFillEndsAtItsOwnDeadline) {
  run([&] {
    const Promise<int> never;
    const Cached<int> hung({.timeout = 2s}, [&] { return never.proxy(); });
    EXPECT_TRUE(absl::IsDeadlineExceeded(hung.get().status()));
    EXPECT_EQ(elapsed(), 2000);
  });
}

TEST_F(CacheTest, FillThatIgnoresItsDeadlineIsReplaced) {
  run([&] {
    const Cached<int> cached({.timeout = 1s}, [&] {
      const int number = ++fills_;
      const Scope deaf({.shield = true});
      if (number == 1) sleep(5s);
      return number;
    });
    const auto stuck = cached.get();
    sleep(1s);
    EXPECT_EQ(*cached.get(), 2);
    EXPECT_EQ(*stuck, 1);
    EXPECT_EQ(*cached.get(), 2);
  });
}

TEST_F(CacheTest, MemoryIsBoundedAndPopularValuesStay) {
  run([&] {
    auto token = std::make_shared<int>();
    const Cache<int, std::shared_ptr<int>> cache({.max_entries = 10}, [&](int /*key*/) {
      ++fills_;
      return token;
    });
    for (int key = 1; key <= 1000; ++key) {
      EXPECT_TRUE(cache.get(0).ok());
      EXPECT_TRUE(cache.get(key).ok());
    }
    EXPECT_EQ(fills_, 1001);
    EXPECT_EQ(cache.size(), 10U);
    EXPECT_EQ(token.use_count(), 11);
    cache.clear();
    EXPECT_EQ(token.use_count(), 1);
  });
}

TEST_F(CacheTest, TooManyFillsAreRefused) {
  run([&] {
    const auto cache = make({.max_fills = 1, .name = "teas"});
    const auto first = cache.get("a");
    EXPECT_TRUE(throws("cache teas: max_fills (1)", [&] { *cache.get("b"); }));
    EXPECT_EQ(*cache.get("a"), "a1");
    EXPECT_EQ(*cache.get("b"), "b2");
  });
}

TEST_F(CacheTest, BadOptionsAreRefused) {
  EXPECT_TRUE(throws("max_entries", [&] { make({.max_entries = 0}); }));
  EXPECT_TRUE(throws("ttl", [&] { make({.ttl = -1s}); }));
  EXPECT_TRUE(throws("jitter", [&] { make({.jitter = 10}); }));
  EXPECT_TRUE(throws("timeout", [&] { make({.timeout = 0s}); }));
}

TEST_F(CacheTest, ShowsInMetricsAndTracesWithoutItsKeys) {
  enable_metrics();
  run([&] {
    const auto cache = make({.ttl = 1s, .stale = 1s, .name = "counted"});
    const TraceScope scope;
    for (int i = 0; i < 3; ++i) EXPECT_EQ(*cache.get("secret"), "secret1");
    sleep(1s);
    EXPECT_EQ(*cache.get("secret"), "secret1");
    std::vector<std::string> names;
    for (const Trace::Span& span : scope.snapshot().spans) names.push_back(span.name);
    EXPECT_EQ(names, (std::vector<std::string>{"", "cache counted: miss", "cache counted: hit",
                                               "cache counted: hit", "cache counted: stale"}));
    sleep(20ms);
    const std::string text = metrics_text();
    EXPECT_TRUE(contains(text, R"(fanout_cache_lookups_total{cache="counted",result="hit"} 2)"));
    EXPECT_TRUE(contains(text, R"(fanout_cache_lookups_total{cache="counted",result="miss"} 1)"));
    EXPECT_TRUE(contains(text, R"(fanout_cache_lookups_total{cache="counted",result="stale"} 1)"));
    EXPECT_TRUE(contains(text, R"(fanout_cache_fills_total{cache="counted",result="ok"} 2)"));
    EXPECT_TRUE(contains(text, R"(fanout_cache_entries{cache="counted"} 1)"));
  });
}

TEST_F(CacheTest, FillSurvivesTheLoopThatFirstAsked) {
  const auto gate = std::make_shared<Event>();
  const Cached<int> cached({}, [this, gate] {
    gate->wait();
    return ++fills_;
  });
  Loop().run([&] { (void)cached.get(); });
  const auto second = cached.get();
  gate->set();
  EXPECT_EQ(*second, 1);
}

// Runs `body` at once on four loops and four ordinary threads.
void on_loops_and_threads(const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&, i] { Loop().run([&] { body(i); }); });
    threads.emplace_back([&, i] { body(4 + i); });
  }
}

TEST_F(CacheTest, AskersOnLoopsAndThreadsShareOneFill) {
  const auto gate = std::make_shared<Event>();
  const Cached<int> cached({.timeout = 1h}, [this, gate] {
    gate->wait();
    return ++fills_;
  });
  std::latch all_asked(8);
  on_loops_and_threads([&](int /*thread*/) {
    std::vector<Proxy<int>> asked(1250);
    for (auto& one : asked) one = cached.get();
    all_asked.arrive_and_wait();
    gate->set();
    for (const auto& one : asked) ASSERT_EQ(*one, 1);
  });
  EXPECT_EQ(fills_, 1);
}

TEST_F(CacheTest, NobodyReadsAValueOlderThanTheirOwnInvalidate) {
  constexpr int kKeys = 12;
  const auto versions = std::make_shared<std::array<std::atomic<int>, kKeys>>();
  const Cache<int, std::string> cache({.ttl = 200us, .stale = 1h, .max_entries = kKeys / 2},
                                      [versions](int key) {
                                        const int version = (*versions)[key];
                                        yield();
                                        return std::to_string(version);
                                      });
  on_loops_and_threads([&](int thread) {
    std::array<int, kKeys> written{};
    for (int i = 0; i < 1500; ++i) {
      const int key = (i / 5 + thread) % kKeys;
      if (i % 7 == 0) {
        written[key] = ++(*versions)[key];
        cache.invalidate(key);
      }
      if (i % 400 == 0) cache.clear();
      ASSERT_GE(std::stoi(*cache.get(key)), written[key]);
    }
  });
  EXPECT_LE(cache.size(), kKeys / 2U);
}

}  // namespace
}  // namespace fanout::test
