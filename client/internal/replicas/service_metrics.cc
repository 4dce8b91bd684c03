#include "fanout/client/internal/replicas/service_metrics.h"

namespace fanout::internal {
namespace {

using enum Metric::Type;

constexpr Metric kBreakers{kGauge, "fanout_open_breakers",
                           "Loops on which a service's circuit breaker is open."};
constexpr Metric kConnections{kGauge, "fanout_backend_connections",
                              "Replicas in each state of connection, summed over loops."};
constexpr Metric kEjected{kGauge, "fanout_ejected_replicas",
                          "Replicas that are out of service as outliers, summed over loops."};
constexpr Metric kEjections{kCounter, "fanout_ejections_total",
                            "Times that a replica was taken out of service as an outlier."};

}  // namespace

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
