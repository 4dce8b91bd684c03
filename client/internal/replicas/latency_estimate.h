#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>

#include "fanout/loop/clock.h"

namespace fanout::internal {

// A replica's recent latency, for the balancer that takes the better of two. It averages
// logarithms, so that one stall does not outweigh many quick replies.
class LatencyEstimate {
 public:
  // Nothing before the first attempt has ended.
  std::optional<double> logarithm() const { return logarithm_; }

  // `recovered` says that this answer ends a run of failures.
  void add_answer(Duration latency, TimePoint time, bool recovered) {
    const double sample = logarithm_of(latency);
    // Creeping back would leave the load uneven long after trouble that all replicas shared.
    if (recovered || sample < logarithm_.value_or(sample) - kSuddenDrop) logarithm_.reset();
    add(sample, time);
  }

  // A failure counts as slow, or a replica that fails fast would attract every call.
  void add_failure(Duration latency, TimePoint time) {
    add(logarithm_of(std::max<Duration>(latency, std::chrono::seconds(1))), time);
  }

  // For an attempt that was given up, and so shows only that the replica is no quicker.
  void add_lower_bound(Duration latency, TimePoint time) {
    const double sample = logarithm_of(latency);
    if (logarithm_ && sample > *logarithm_) add(sample, time);
  }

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
  static constexpr double kSuddenDrop = 3;  // Twenty times quicker.
  static constexpr long kPassedOverBeforeRetest = 16;
  static constexpr Duration kFirstPause = std::chrono::seconds(1);
  static constexpr Duration kLongestPause = std::chrono::seconds(16);

  static double logarithm_of(Duration latency) {
    return std::log(std::max(std::chrono::duration<double>(latency).count(), 1e-6));
  }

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
