#pragma once

#include <string>
#include <utility>

#include "fanout/loop/clock.h"
#include "fanout/web/internal/routing/lazy.h"
#include "fanout/web/router.h"

namespace fanout::web::internal {

// The counts of one route, which both Router::stats() and the metrics read. A route has no series
// until its first request. Thread-safe.
class RouteMetrics {
 public:
  explicit RouteMetrics(std::string route) : route_(std::move(route)) {}

  void count_start() const;
  void count_failure(bool after_first_byte) const;
  void count_refusal() const;
  void count_status(int status) const;
  void observe_duration(Duration duration) const;

  // Asks for the memory that a successful request will count in.
  void prefetch() const;

  void add_to(Router::Stats& stats) const;

 private:
  struct AllSeries;

  [[nodiscard]] AllSeries& series() const;

  std::string route_;
  Lazy<AllSeries> series_;
};

}  // namespace fanout::web::internal
