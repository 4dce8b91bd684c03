#pragma once

#include <absl/status/status.h>

#include <algorithm>
#include <string_view>

#include "fanout/base/hook.h"
#include "fanout/loop/clock.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {

// The deadline of one call: the earlier of its scope's and its own timeout.
class CallDeadline {
 public:
  // `expired` runs on the loop when the deadline passes.
  CallDeadline(TimePoint of_scope, Callback expired) : of_scope_(of_scope), timer_(expired) {}

  TimePoint of_scope() const { return of_scope_; }

  // What timeouts count from: the call's start, and later the arrival of its last argument.
  TimePoint started() const { return started_; }
  void count_from(TimePoint time) { started_ = time; }

  // Replaces any earlier timeout, and returns the deadline.
  [[nodiscard]] TimePoint set(Scheduler& loop, Duration timeout) {
    const TimePoint deadline = std::min(of_scope_, after(started_, timeout));
    if (deadline != kNever) loop.set_timer(timer_, deadline);
    return deadline;
  }

  void cancel() { timer_.cancel(); }

  // For a call that has reached `deadline`. `progress` completes "the deadline passed ...".
  absl::Status exceeded(TimePoint deadline, std::string_view progress) const;

 private:
  const TimePoint of_scope_;
  TimePoint started_;
  Timer timer_;
};

}  // namespace fanout::internal
