#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>

#include "fanout/loop/clock.h"

namespace fanout::internal {

// How slow a replica has been of late, for the balancer that takes the better of two. It averages
// log(latency / what the method usually takes), so that a replica does not look slow for having
// been given heavy methods, and one stall does not outweigh many quick replies.
class LatencyEstimate {
 public:
  // Nothing before the first attempt has ended.
  std::optional<double> logarithm() const { return logarithm_; }

  // Also updates `usual`, the mean logarithm of the method's latencies over all replicas.
  void add_answer(TimePoint started, std::optional<double>& usual) {
    const TimePoint time = now();
    const double seconds = std::chrono::duration<double>(time - started).count();
    const double took = std::log(std::max(seconds, 1e-6));
    usual = std::lerp(usual.value_or(took), took, kWeightInUsual);
    const double sample = took - *usual;
    // Creeping back would leave the load uneven long after the trouble is over.
    if (sample < logarithm_.value_or(sample) - kSuddenDrop) logarithm_.reset();
    add(sample, time);
  }

  // A bad attempt counts as slow, or a replica that fails fast would attract every call.
  void add_failure() { add(kFailure, now()); }

  void chosen() {
    times_passed_over_ = 0;
    retest_pause_ = kFirstPause;
  }

  // A replica that is always passed over could never show that it has improved. Returns true when
  // it should get the call after all, which is less often each time.
  bool passed_over_too_long() {
    if (++times_passed_over_ < kPassedOverBeforeRetest) return false;
    const TimePoint time = now();
    if (time - measured_at_ < retest_pause_) return false;
    times_passed_over_ = 0;
    retest_pause_ = std::min(2 * retest_pause_, kLongestPause);
    measured_at_ = time;
    retesting_ = true;
    return true;
  }

 private:
  // A replica that looks slow gets few calls, so each quick answer must count for more.
  static constexpr double kWeightOfSlower = 0.2;
  static constexpr double kWeightOfQuicker = 0.5;
  static constexpr double kWeightInUsual = 0.05;
  static constexpr double kFailure = 5;     // As if it had taken 150 times as long.
  static constexpr double kSuddenDrop = 3;  // Twenty times quicker.
  static constexpr long kPassedOverBeforeRetest = 16;
  static constexpr Duration kFirstPause = std::chrono::seconds(1);
  static constexpr Duration kLongestPause = std::chrono::seconds(16);

  void add(double sample, TimePoint time) {
    const double old = retesting_ ? sample : logarithm_.value_or(sample);
    logarithm_ = std::lerp(old, sample, sample < old ? kWeightOfQuicker : kWeightOfSlower);
    measured_at_ = time;
    retesting_ = false;
  }

  std::optional<double> logarithm_;
  TimePoint measured_at_;
  Duration retest_pause_ = kFirstPause;
  long times_passed_over_ = 0;
  bool retesting_ = false;  // The next sample replaces the estimate.
};

}  // namespace fanout::internal
