#include "fanout/client/internal/call/client_metrics.h"

namespace fanout::internal {
namespace {

using enum Metric::Type;

constexpr Metric kCalls{kCounter, "fanout_calls_total", "Calls that have ended."};
constexpr Metric kLatency{kHistogram, "fanout_call_duration_seconds",
                          "From when a call had its arguments to its end, over all attempts."};
constexpr Metric kRetries{kCounter, "fanout_retries_total", "Attempts that followed a failed one."};
constexpr Metric kHedges{kCounter, "fanout_hedges_total", "Attempts made beside a slow one."};

}  // namespace

MethodMetrics::MethodMetrics(std::string_view name)
    : method_(name),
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

}  // namespace fanout::internal
