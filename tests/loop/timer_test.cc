#include "fanout/loop/internal/scheduler/timer.h"

#include <gtest/gtest.h>

#include <array>
#include <map>
#include <optional>
#include <random>
#include <tuple>

namespace fanout::internal {
namespace {

using Order = std::tuple<TimePoint, std::uint32_t, int>;

struct Alarm {
  void ring() { ++rings; }

  int rings = 0;
  Order order;
  Timer timer{Callback::to<&Alarm::ring>(this)};
};

// Times mostly rise, as deadlines do, so that runs form and are then cut anywhere.
TEST(TimerHeapTest, AgreesWithASortedMap) {
  std::array<Alarm, 50> alarms;
  std::optional<TimerHeap> heap(std::in_place);
  std::map<Order, Alarm*> expected;
  std::mt19937 random(1);  // NOLINT(cert-msc*): the same steps on every run.
  for (int step = 0; step < 50'000; ++step) {
    Alarm& alarm = alarms[random() % alarms.size()];
    if (alarm.timer.armed()) expected.erase(alarm.order);
    if (random() % 4 == 0) {
      alarm.timer.cancel();
    } else {
      const TimePoint when(Duration((step / 3) + (random() % 5 == 0 ? random() % 40 : 20)));
      const std::uint32_t rank = random() % 8 / 7;
      heap->add(alarm.timer, when, rank);
      expected[alarm.order = {when, rank, step}] = &alarm;
    }
    ASSERT_EQ(heap->size(), expected.size());
    if (expected.empty() || random() % 4 != 0) continue;
    Alarm& first = *expected.extract(expected.begin()).mapped();
    ASSERT_EQ(heap->earliest(), std::get<TimePoint>(first.order));
    first.rings = 0;
    heap->fire_earliest();
    ASSERT_EQ(first.rings, 1);
    ASSERT_FALSE(first.timer.armed());
  }
  ASSERT_FALSE(expected.empty());
  heap.reset();
  for (const Alarm& alarm : alarms) EXPECT_FALSE(alarm.timer.armed());
}

}  // namespace
}  // namespace fanout::internal
