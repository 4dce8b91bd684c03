#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>

#include "fanout/loop/clock.h"
#include "tests/web/admission/simulation.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kOtherRoute = 1;

// A page that costs `work` in all. With no backend it does that as it starts.
PageCost page(Duration work, Duration backend) {
  if (backend == 0s) return {.before = work};
  return {.before = 50us, .backend = backend, .after = work - 50us};
}

// The share of that period which went on pages that were served.
double goodput(const LoopSimulation& loop, Duration from, Duration until) {
  return 1.0 * loop.tally(from, until).work / (until - from);
}

// The parameter is the backends' delay in milliseconds.
class Admission : public ::testing::TestWithParam<int> {
 protected:
  const Duration backend_ = GetParam() * 1ms;
  const PageCost page_ = page(5ms, backend_);  // So a loop can serve 200 a second.
  const PageCost cheap_ = page(50us, backend_);
  LoopSimulation loop_;
};
INSTANTIATE_TEST_SUITE_P(Backends, Admission, ::testing::Values(0, 1, 50, 200),
                         ::testing::PrintToStringParamName());

TEST_P(Admission, KeepsGoodputUpAndLatencyDownFromAColdStartAndRecoversAtOnce) {
  for (const int times : {2, 5, 10}) {
    SCOPED_TRACE(times);
    LoopSimulation loop;
    loop.offer({.cost = page_, .per_second = 200.0 * times, .until = 6s});
    loop.offer({.cost = page_, .per_second = 100, .from = 6s, .until = 9s});
    loop.run();
    EXPECT_GT(goodput(loop, backend_, 6s), 0.93);  // Reading takes 4% at ten times capacity.
    EXPECT_LT(loop.tally().p99 / 1ms, GetParam() + 300);
    EXPECT_EQ(loop.tally(6500ms).refused, 0);
    EXPECT_LT(loop.tally(6500ms).p99 / 1ms, GetParam() + 100);
  }
}

TEST_P(Admission, RefusesNothingBelowCapacity) {
  for (const std::size_t routes : {1, 20}) {
    LoopSimulation loop;
    const double each = 160 / static_cast<double>(routes);
    for (std::size_t route = 0; route < routes; ++route) {
      loop.offer({.cost = page_, .per_second = each, .until = 1min, .route = route});
    }
    loop.run();
    EXPECT_EQ(loop.tally().refused, 0) << routes;
  }
}

TEST_P(Admission, ServesABurstWholeHoweverItIsSpread) {
  for (const Duration span : {0ms, 100ms, 400ms, 800ms}) {
    for (const bool is_warm : {false, true}) {
      SCOPED_TRACE(::testing::Message() << span / 1ms << " ms, warm " << is_warm);
      LoopSimulation loop;
      const PageCost cost = page(2ms, backend_);
      if (is_warm) loop.offer({.cost = cost, .per_second = 50, .until = 5s});
      for (int i = 0; i < 500; ++i) loop.add(2s + (span * i / 500), cost);
      loop.run();
      EXPECT_EQ(loop.tally().refused, 0);
      EXPECT_LT(loop.tally().p99 / 1ms, GetParam() + 1200);
    }
  }
}

TEST_P(Admission, CutsShortABurstThatWouldHoldEverybodyUp) {
  loop_.offer({.cost = page_, .per_second = 50, .until = 10s});
  for (int i = 0; i < 5000; ++i) loop_.add(2s, page_);
  loop_.run();
  EXPECT_EQ(loop_.tally(4s).refused, 0);
  EXPECT_LT(loop_.tally(4s).p99 / 1ms, GetParam() + 100);
}

TEST_P(Admission, SparesACheapRouteWhenLoadOnAnotherStepsUp) {
  for (const Duration work : {2ms, 5ms, 20ms}) {
    for (const PageCost& cheap : {cheap_, page(50us, 0s)}) {
      SCOPED_TRACE(::testing::Message() << work / 1ms << " ms beside " << cheap.backend / 1ms);
      LoopSimulation loop;
      const double capacity = 1.0s / work;
      const PageCost cost = page(work, backend_);
      loop.offer({.cost = cost, .per_second = capacity / 2, .until = 2s});
      loop.offer({.cost = cost, .per_second = capacity * 10, .from = 2s, .until = 6s});
      loop.offer({.cost = cheap, .per_second = 500, .until = 6s, .route = kOtherRoute});
      loop.run();
      EXPECT_EQ(loop.tally(2s, 6s, kOtherRoute).refused, 0);
      EXPECT_LT(loop.tally(2s, 6s, 0).p99 / 1ms, GetParam() + 400);
      EXPECT_GT(goodput(loop, 2s + backend_, 6s), 0.85);
    }
  }
}

TEST_P(Admission, HandlesLoadThatIsSpreadOverManyRoutes) {
  for (const double times : {2, 10}) {
    SCOPED_TRACE(times);
    LoopSimulation loop;
    for (std::size_t route = 0; route < 20; ++route) {
      loop.offer({.cost = page_, .per_second = 10 * times, .until = 10s, .route = route});
    }
    loop.run();
    EXPECT_GT(goodput(loop, backend_, 10s), 0.93);
    EXPECT_LT(loop.tally().p99 / 1ms, GetParam() + 400);
  }
}

TEST_P(Admission, KeepsGoodputUpWhenCostsVary) {
  loop_.offer({.cost = page_, .per_second = 400, .until = 20s, .varies = true});
  loop_.run();
  EXPECT_GT(goodput(loop_, 1s, 20s), 0.93);
}

TEST_P(Admission, NoticesThatACheapRouteHasBecomeCostly) {
  loop_.offer({.cost = cheap_, .per_second = 1000, .until = 2s});
  loop_.offer({.cost = page_, .per_second = 1000, .from = 2s, .until = 8s});
  loop_.run();
  EXPECT_GT(goodput(loop_, 4s, 8s), 0.9);
  EXPECT_LT(loop_.tally(4s).p99 / 1ms, GetParam() + 300);
}

TEST_P(Admission, PacesALoopThatSharesItsCore) {
  LoopSimulation loop(/*seed=*/1, /*share_of_core=*/0.5);
  loop.offer({.cost = page_, .per_second = 1000, .until = 10s});
  loop.run();
  EXPECT_GT(goodput(loop, 2s, 10s), 0.93);
  EXPECT_LT(loop.tally(2s).p99 / 1ms, GetParam() + 300);
}

// The cheap route's samples take in much of what the other does between its calls.
TEST(TwoStepPage, DoesNotMakeACheapRouteLookCostly) {
  LoopSimulation loop;
  const PageCost two_steps{.before = 50us, .backend = 50ms, .after = 950us, .between = 4ms};
  loop.offer({.cost = two_steps, .per_second = 2000, .until = 6s});
  loop.offer({.cost = page(50us, 1ms), .per_second = 500, .until = 6s, .route = kOtherRoute});
  loop.run();
  EXPECT_LT(loop.tally(0s, 6s, kOtherRoute).refused, 150);
}

TEST(Stall, ServesWhatPiledUpBehindIt) {
  for (const PageCost& stall : {page(3s, 0s), page(3s, 1ms)}) {
    LoopSimulation loop;
    loop.offer({.cost = page(50us, 30ms), .per_second = 2000, .until = 7s});
    loop.add(2s, stall, kOtherRoute);
    loop.run();
    EXPECT_EQ(loop.tally().refused, 0);
  }
}

TEST(HungRoute, TakesNothingFromAnother) {
  LoopSimulation loop;
  loop.offer({.cost = page(5ms, 20ms), .per_second = 20, .until = 3s});
  loop.offer({.cost = page(50us, 30s), .per_second = 2000, .from = 3s, .until = 8s});
  loop.offer({.cost = page(5ms, 1ms), .per_second = 140, .until = 8s, .route = kOtherRoute});
  loop.run();
  EXPECT_EQ(loop.tally(0s, 8s, kOtherRoute).refused, 0);
  EXPECT_LT(loop.tally(0s, 8s, kOtherRoute).p99 / 1ms, 500);
}

TEST(EventStreams, AreAllStartedThoughNoneHasEnded) {
  LoopSimulation loop;
  for (int i = 0; i < 9000; ++i) loop.add(0s, page(50us, 1min));
  loop.run();
  EXPECT_EQ(loop.tally().refused, 0);
  EXPECT_LT(loop.tally().p99, 1min + 2s);
}

TEST(ExemptRoute, NeitherWaitsNorHoldsBackTheOthers) {
  LoopSimulation loop;
  loop.offer({.cost = page(50us, 1min),
              .per_second = 2000,
              .until = 3s,
              .route = LoopSimulation::kExemptRoute});
  loop.offer({.cost = page(5ms, 1ms), .per_second = 50, .until = 3s});
  loop.run();
  EXPECT_EQ(loop.tally().refused, 0);
  EXPECT_LT(loop.tally(0s, 3s, LoopSimulation::kExemptRoute).p99, 1min + 50ms);
  EXPECT_LT(loop.tally(0s, 3s, 0).p99 / 1ms, 50);
}

TEST(TinyRequests, AreNotHeldBackWhenTheyComeInBatches) {
  LoopSimulation loop;
  for (Duration at = 0s; at < 500ms; at += 3ms) {
    for (int i = 0; i < 100; ++i) loop.add(at, {.before = 3us, .backend = 100us, .after = 1us});
  }
  loop.run();
  EXPECT_EQ(loop.tally().refused, 0);
  EXPECT_LT(loop.tally(100ms).p99, 3ms);  // Reading and serving a batch take 2.4 ms.
}

TEST(BackgroundWork, DoesNotSlowAQuietRoute) {
  LoopSimulation loop;
  for (Duration at = 0s; at < 30s; at += 100ms) loop.add_chore(at + 50ms, 5ms);
  for (Duration at = 0s; at < 30s; at += 3s) {
    for (int i = 0; i < 6; ++i) loop.add(at, page(100us, 1ms));
  }
  loop.run();
  EXPECT_LT(loop.tally().p99, 2ms);
}

}  // namespace
}  // namespace fanout::test
