#include "fanout/client/internal/call/client_metrics.h"

namespace fanout::internal {
namespace {

using enum Metric::Type;

constexpr Metric kCalls{kCounter, "fanout_calls_total", "Calls that have ended."};
constexpr Metric kLatency{kHistogram, "fanout_call_duration_seconds",
                          "From when a call had its arguments to its end, over all attempts."};
constexpr Metric kRetries{kCounter, "fanout_retries_total", "Attempts that followed a failed one."};
constexpr Metric kHedges{kCounter, "fanout_hedges_total", "Attempts made beside a slow one."};
constexpr Metric kBreakers{kGauge, "fanout_open_breakers",
                           "Loops on which a service's circuit breaker is open."};
constexpr Metric kConnections{kGauge, "fanout_backend_connections",
                              "Replicas in each state of connection, summed over loops."};
constexpr Metric kEjected{kGauge, "fanout_ejected_replicas",
                          "Replicas that are out of service as outliers, summed over loops."};
constexpr Metric kEjections{kCounter, "fanout_ejections_total",
                            "Times that a replica was taken out of service as an outlier."};

}  // namespace

MethodMetrics::MethodMetrics(std::string_view path)
    : method_(path.starts_with('/') ? path.substr(1) : path),
      latency_(kLatency, {{"method", method_}}),
      retries_(kRetries, {{"method", method_}}),
      hedges_(kHedges, {{"method", method_}}) {}

void MethodMetrics::call_ended(absl::StatusCode code, Duration length) {
  std::unique_ptr<Series>& calls = calls_.at(static_cast<std::size_t>(code));
  if (!calls) {
    const std::string name = absl::StatusCodeToString(code);
    calls = std::make_unique<Series>(kCalls, Series::Labels{{"method", method_}, {"code", name}});
  }
  calls->add();
  latency_.observe(length);
}

ServiceMetrics::ServiceMetrics(std::string_view target)
    : breaker_open(kBreakers, {{"target", target}}),
      ready(kConnections, {{"target", target}, {"state", "ready"}}),
      connecting(kConnections, {{"target", target}, {"state", "connecting"}}),
      failed(kConnections, {{"target", target}, {"state", "failed"}}),
      ejected(kEjected, {{"target", target}}),
      target_(target) {}

void ServiceMetrics::count_ejection() {
  if (!ejections_) {
    ejections_ = std::make_unique<Series>(kEjections, Series::Labels{{"target", target_}});
  }
  ejections_->add();
}

}  // namespace fanout::internal
