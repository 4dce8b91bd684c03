#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "fanout/loop/internal/series.h"

namespace fanout::internal {

// One loop's share of the metrics of a service.
class ServiceMetrics {
 public:
  explicit ServiceMetrics(std::string_view target);

  void count_ejection();

  Series breaker_open;
  Series ready;
  Series connecting;
  Series failed;
  Series ejected;

 private:
  const std::string target_;
  std::unique_ptr<Series> ejections_;  // Made at the first, since a count outlasts its service.
};

}  // namespace fanout::internal
