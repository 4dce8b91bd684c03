#pragma once

#include <array>
#include <string_view>

#include "fanout/loop/internal/series.h"

namespace fanout::web::internal {

// The metrics of one route. Thread-safe.
class RouteMetrics {
 public:
  explicit RouteMetrics(std::string_view route);

  void request_ended(int status, bool failed_after_first_byte, Duration length);

 private:
  using Series = fanout::internal::Series;

  std::array<Series, 4> requests_;  // 2xx to 5xx.
  Series latency_;
  Series cut_;
};

}  // namespace fanout::web::internal
