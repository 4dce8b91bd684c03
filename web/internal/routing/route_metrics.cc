#include "fanout/web/internal/routing/route_metrics.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "fanout/loop/internal/series.h"

namespace fanout::web::internal {
namespace {

using fanout::internal::Metric;
using fanout::internal::Series;
using enum Metric::Type;

constexpr Metric by_route(Metric::Type type, std::string_view name, std::string_view help) {
  return {.type = type, .name = name, .help = help, .has_bounded_labels = true};
}

constexpr Metric kStarted =
    by_route(kCounter, "fanout_pages_started_total", "Requests that were given to the router.");
constexpr Metric kAnswered =
    by_route(kCounter, "fanout_pages_total", "Requests that have been answered or refused.");
constexpr Metric kRefused =
    by_route(kCounter, "fanout_pages_refused_total", "Requests that the server answered itself.");
constexpr Metric kFailed = by_route(kCounter, "fanout_pages_failed_before_first_byte_total",
                                    "Requests that failed, and got a 5xx error page.");
constexpr Metric kCut =
    by_route(kCounter, "fanout_pages_failed_after_first_byte_total",
             "Responses that were cut short, since it was too late for an error page.");
constexpr Metric kLatency = by_route(kHistogram, "fanout_page_duration_seconds",
                                     "From the start of a handler to its last write.");

}  // namespace

// All appear together, at zero, so that Prometheus sees a route's first failure as an increase.
struct RouteMetrics::AllSeries {
  explicit AllSeries(std::string_view route)
      : started(kStarted, {{"route", route}}),
        answered{Series(kAnswered, {{"route", route}, {"status", "2xx"}}),
                 Series(kAnswered, {{"route", route}, {"status", "3xx"}}),
                 Series(kAnswered, {{"route", route}, {"status", "4xx"}}),
                 Series(kAnswered, {{"route", route}, {"status", "5xx"}})},
        refused(kRefused, {{"route", route}}),
        failed(kFailed, {{"route", route}}),
        cut(kCut, {{"route", route}}),
        latency(kLatency, {{"route", route}}) {}

  Series started;
  std::array<Series, 4> answered;
  Series refused;
  Series failed;
  Series cut;
  Series latency;
};

RouteMetrics::AllSeries& RouteMetrics::series() const { return series_.get(route_); }

void RouteMetrics::count_start() const { series().started.add(); }

void RouteMetrics::count_failure(bool after_first_byte) const {
  (after_first_byte ? series().cut : series().failed).add();
}

void RouteMetrics::count_refusal() const { series().refused.add(); }

void RouteMetrics::count_status(int status) const {
  series().answered[std::clamp(status / 100, 2, 5) - 2].add();
}

void RouteMetrics::observe_duration(Duration duration) const { series().latency.observe(duration); }

void RouteMetrics::prefetch() const {
  const AllSeries* counts = series_.find();
  if (counts == nullptr) return;
  // A series' count comes right after its Link.
  for (const Series* series : {&counts->started, &counts->answered.front()}) {
    __builtin_prefetch(reinterpret_cast<const char*>(series) + sizeof(fanout::internal::Link));
  }
}

void RouteMetrics::add_to(Router::Stats& stats) const {
  const AllSeries* counts = series_.find();
  if (counts == nullptr) return;
  stats.requests += counts->started.slot(0);
  stats.failures += counts->failed.slot(0) + counts->cut.slot(0);
  stats.refusals += counts->refused.slot(0);
}

}  // namespace fanout::web::internal
