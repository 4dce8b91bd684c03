#pragma once

#include <algorithm>
#include <optional>

#include "fanout/client/internal/policy/verdict.h"
#include "fanout/client/service_options.h"
#include "fanout/loop/clock.h"

namespace fanout::internal {

// A service's circuit breaker. With no policy it never opens.
class Breaker {
 public:
  explicit Breaker(const std::optional<BreakerPolicy>& policy) : policy_(policy) {}

  bool open() const { return policy_ && failures_ >= policy_->failures; }

  // Whether an open breaker lets the caller through as a trial.
  bool take_trial() {
    if (now() < next_trial_) return false;
    pause(std::min(2 * pause_, std::max(policy_->max_pause, policy_->pause)));
    return true;
  }

  void record(Verdict verdict) {
    if (!policy_) return;
    if (verdict == Verdict::kAnswered) {
      failures_ = 0;
    } else if (verdict == Verdict::kFailed && !open() && ++failures_ == policy_->failures) {
      pause(policy_->pause);
    }
  }

 private:
  void pause(Duration length) {
    pause_ = length;
    next_trial_ = after(now(), length);
  }

  const std::optional<BreakerPolicy> policy_;
  int failures_ = 0;
  Duration pause_{};
  TimePoint next_trial_;
};

}  // namespace fanout::internal
