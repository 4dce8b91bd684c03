#include "fanout/client/internal/replicas/standing.h"

#include <algorithm>

namespace fanout::internal {
namespace {

// Good probes in a row. A replica that fails half its calls passes four one time in sixteen, and
// eight one time in 256. The second number doubles with each relapse.
constexpr int kProbesToClear = 4;
constexpr int kProbesToReadmit = 8;
constexpr int kMostRelapses = 3;

// A suspect that nothing has been proved against by then is given the benefit of the doubt.
constexpr auto kLongestSuspicion = std::chrono::seconds(2);

}  // namespace

void Standing::enter(State state, Duration length) {
  state_ = state;
  good_probes_ = 0;
  since_ = now();
  until_ = after(since_, length);
}

void Standing::suspect(const BreakerPolicy& policy) {
  enter(State::kSuspect, kLongestSuspicion);
  good_probes_needed_ = kProbesToClear;
  bad_probes_left_ = std::max(policy.failures / 2, 1);
}

void Standing::eject(const BreakerPolicy& policy) {
  const Duration longest = std::max(policy.max_pause, policy.pause);
  // A replica that passes its probes and then fails again is trusted less each time.
  const bool relapsed = !ejected() && pause_ > Duration::zero() && now() - readmitted_at_ < longest;
  if (ejected() || relapsed) {
    pause_ = pause_ > longest / 2 ? longest : 2 * pause_;
    if (relapsed) relapses_ = std::min(relapses_ + 1, kMostRelapses);
  } else {
    pause_ = policy.pause;
    relapses_ = 0;
  }
  enter(State::kEjected, pause_);
}

// The next pause begins now, since the call may never end, or end with no verdict.
void Standing::begin_trial(const BreakerPolicy& policy) {
  eject(policy);
  state_ = State::kTrial;
}

void Standing::begin_probation() {
  enter(State::kProbation, Duration::max());
  good_probes_needed_ = kProbesToReadmit << relapses_;
  bad_probes_left_ = 1;
}

void Standing::readmit() {
  if (ejected()) readmitted_at_ = now();
  enter(State::kInService, Duration::max());
}

bool Standing::count_bad_probe() {
  good_probes_ = 0;
  return --bad_probes_left_ <= 0;
}

}  // namespace fanout::internal
