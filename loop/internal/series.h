#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "fanout/base/list.h"
#include "fanout/loop/clock.h"

namespace fanout::internal {

// Whether counters and histograms are to be fed. Gauges always are, so that they start out right.
inline std::atomic<bool> metrics_enabled = false;
inline bool counts_metrics() { return metrics_enabled.load(std::memory_order_relaxed); }

// What all series of one name have in common. It must be static.
struct Metric {
  enum class Type : std::uint8_t { kCounter, kGauge, kHistogram };

  Type type;
  std::string_view name;
  std::string_view help;
  // Whether the program fixes its labels, as it does its routes. Then they need no cap.
  bool has_bounded_labels = false;
};

// One owner's share of a time series, so that loops need not write to the same memory. Shares with
// equal labels are added up when read. Counts outlast their owner; a gauge's share goes with it.
// Thread-safe.
class Series : public Link {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  // The upper bounds of a histogram's buckets, in nanoseconds. One more takes the rest.
  static constexpr std::array<std::int64_t, 14> kBounds = {
      500'000,       1'000'000,     2'500'000,     5'000'000,     10'000'000,
      25'000'000,    50'000'000,    100'000'000,   250'000'000,   500'000'000,
      1'000'000'000, 2'500'000'000, 5'000'000'000, 10'000'000'000};

  // The value, which for a histogram is the sum in microseconds, and then the buckets.
  static constexpr std::size_t kSlots = kBounds.size() + 2;

  // Past 1,000 sets of unbounded labels for one metric, each further label has the value "other".
  explicit Series(const Metric& metric, Labels labels = {});
  ~Series();

  void add(std::int64_t amount = 1) { slots_[0].fetch_add(amount, std::memory_order_relaxed); }
  void set(std::size_t value) {
    slots_[0].store(static_cast<std::int64_t>(value), std::memory_order_relaxed);
  }
  void observe(Duration length);

  std::int64_t slot(std::size_t index) const {
    return slots_[index].load(std::memory_order_relaxed);
  }

  struct Total;

 private:
  std::array<std::atomic<std::int64_t>, kSlots> slots_{};
  Total& total_;
};

}  // namespace fanout::internal
