#include "fanout/loop/internal/scheduler/loop_metrics.h"

#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

constexpr auto kProbeInterval = std::chrono::milliseconds(10);

constexpr Metric kCoroutines{Metric::Type::kGauge, "fanout_coroutines",
                             "Coroutines that have begun and not ended."};
constexpr Metric kLag{Metric::Type::kHistogram, "fanout_loop_lag_seconds",
                      "How late a timer fires, tried every 10 ms while a loop has work."};

}  // namespace

LoopMetrics::LoopMetrics(Scheduler& loop) : loop_(loop), coroutines_(kCoroutines), lag_(kLag) {}

void LoopMetrics::set_probe() {
  if (loop_.options().virtual_time) return;
  probe_due_ = loop_.now() + kProbeInterval;
  loop_.set_timer(probe_, probe_due_);
}

void LoopMetrics::pause() {
  if (probe_.armed() && probe_due_ < loop_.now()) probe_fired();
  probe_.cancel();
}

void LoopMetrics::probe_fired() { lag_.observe(loop_.now() - probe_due_); }

}  // namespace fanout::internal
