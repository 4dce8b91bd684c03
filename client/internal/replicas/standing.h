#pragma once

#include <algorithm>

#include "fanout/client/service_options.h"
#include "fanout/loop/clock.h"

namespace fanout::internal {

// Whether a replica is in service or ejected. After a pause, an ejected one is given real calls,
// one at a time, as trials.
class Standing {
 public:
  bool ejected() const { return answers_needed_ > 0; }
  bool on_trial() const { return on_trial_; }

  // Also for one that has failed a trial. Failing that, or soon after coming back, doubles the
  // pause.
  void eject(const BreakerPolicy& policy, bool service_makes_reads) {
    const Duration longest = std::max(policy.max_pause, policy.pause);
    const bool again = ejected() || (pause_ > Duration::zero() && now() - due_ < longest);
    pause_ = again ? pause_ + std::min(pause_, longest - pause_) : policy.pause;
    answers_needed_ = kAnswersToReturn;
    on_trial_ = false;
    due_ = after(now(), pause_);
    reads_only_until_ = service_makes_reads ? after(due_, policy.max_pause) : now();
  }

  // A read that goes wrong is rescued. Any other call would be lost, so it is the last resort.
  bool trial_is_due(bool for_read) const {
    return now() >= (for_read ? due_ : std::max(due_, reads_only_until_));
  }

  // The next trial follows this one's answer, or else another pause.
  void begin_trial(const BreakerPolicy& policy, bool is_read) {
    on_trial_ = true;
    due_ = after(now(), pause_);
    if (is_read) reads_only_until_ = after(due_, policy.max_pause);
  }
  void pass_trial() {
    due_ = now();
    on_trial_ = --answers_needed_ > 0;
  }

  // For when it is needed, since another replica is failing: it is tried at once, though at most
  // once in each `policy.pause`, and one answer will do.
  void hurry(const BreakerPolicy& policy) {
    answers_needed_ = 1;
    if (now() < next_hurry_) return;
    due_ = now();
    next_hurry_ = after(due_, policy.pause);
  }

 private:
  static constexpr int kAnswersToReturn = 8;  // If it fails half its calls: one chance in 256.

  int answers_needed_ = 0;
  bool on_trial_ = false;  // It has been given a trial since it was last ejected.
  Duration pause_{};       // Zero if it has never been ejected.
  TimePoint next_hurry_;
  TimePoint due_;  // Of the next trial. For one in service, when it came back.
  TimePoint reads_only_until_;
};

}  // namespace fanout::internal
