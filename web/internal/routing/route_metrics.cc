#include "fanout/web/internal/routing/route_metrics.h"

#include <algorithm>

namespace fanout::web::internal {
namespace {

using fanout::internal::Metric;
using enum Metric::Type;

constexpr Metric kRequests{kCounter, "fanout_pages_total", "Requests that have been answered."};
constexpr Metric kLatency{kHistogram, "fanout_page_duration_seconds",
                          "From the start of a handler to its last write."};
constexpr Metric kCut{kCounter, "fanout_pages_failed_after_first_byte_total",
                      "Responses that were cut short, since it was too late for an error page."};

}  // namespace

RouteMetrics::RouteMetrics(std::string_view route)
    : requests_{Series(kRequests, {{"route", route}, {"status", "2xx"}}),
                Series(kRequests, {{"route", route}, {"status", "3xx"}}),
                Series(kRequests, {{"route", route}, {"status", "4xx"}}),
                Series(kRequests, {{"route", route}, {"status", "5xx"}})},
      latency_(kLatency, {{"route", route}}),
      cut_(kCut, {{"route", route}}) {}

void RouteMetrics::request_ended(int status, bool failed_after_first_byte, Duration length) {
  requests_[std::clamp(status / 100, 2, 5) - 2].add();
  latency_.observe(length);
  if (failed_after_first_byte) cut_.add();
}

}  // namespace fanout::web::internal
