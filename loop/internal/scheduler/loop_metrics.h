#pragma once

#include <cstddef>

#include "fanout/loop/internal/series.h"
#include "fanout/loop/internal/timer.h"

namespace fanout::internal {

class Scheduler;

// What a loop reports of itself.
class LoopMetrics {
 public:
  explicit LoopMetrics(Scheduler& loop);

  void set_coroutines(std::size_t count) { coroutines_.set(count); }

  // Lag is how late a timer fires. Only a turn sets that timer, so an idle loop stays asleep.
  void turn_began() {
    if (counts_metrics() && !probe_.armed()) set_probe();
  }

  // The loop may not be run again for long, and that is no lag.
  void pause();

 private:
  void set_probe();
  void probe_fired();

  Scheduler& loop_;
  Series coroutines_;
  Series lag_;
  Timer probe_{Callback::to<&LoopMetrics::probe_fired>(this)};
  TimePoint probe_due_;
};

}  // namespace fanout::internal
