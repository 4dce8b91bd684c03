#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "fanout/loop/clock.h"

namespace fanout::internal {

// The latencies of a method's latest calls.
class LatencyWindow {
 public:
  void record(Duration latency) {
    if (samples_.size() < kSamples) samples_.emplace_back();
    samples_[recorded_++ % kSamples] = latency;
    // Sorting is slow, so percentiles lag a little: by an eighth of the window at most.
    if (recorded_ < kFewest || (recorded_ - sorted_at_) * 8 < samples_.size()) return;
    sorted_at_ = recorded_;
    sorted_ = samples_;
    std::ranges::sort(sorted_);
  }

  // Nothing until enough calls have been seen.
  std::optional<Duration> percentile(double percent) const {
    if (sorted_.empty()) return std::nullopt;
    const auto rank = static_cast<std::size_t>(percent / 100 * static_cast<double>(sorted_.size()));
    return sorted_[std::min(rank, sorted_.size() - 1)];
  }

 private:
  static constexpr std::size_t kFewest = 20;
  static constexpr std::size_t kSamples = 2048;

  std::vector<Duration> samples_;
  std::vector<Duration> sorted_;
  std::size_t recorded_ = 0;
  std::size_t sorted_at_ = 0;
};

}  // namespace fanout::internal
