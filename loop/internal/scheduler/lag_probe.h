#pragma once

#include "fanout/loop/internal/scheduler/timer.h"
#include "fanout/loop/internal/series.h"

namespace fanout::internal {

class Scheduler;

// Measures a loop's lag: how late a timer fires.
class LagProbe {
 public:
  explicit LagProbe(Scheduler& loop);

  // Only a turn sets the timer, so an idle loop stays asleep.
  void turn_began() {
    if (counts_metrics() && !timer_.armed()) arm();
  }

  // The loop may not be run again for long, and that is no lag.
  void pause();

 private:
  void arm();
  void record();

  Scheduler& loop_;
  Series lag_;
  Timer timer_{Callback::to<&LagProbe::record>(this)};
  TimePoint due_;
};

}  // namespace fanout::internal
