#pragma once

#include <absl/status/status.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "fanout/loop/internal/series.h"

namespace fanout::internal {

// One loop's share of the metrics of a method.
class MethodMetrics {
 public:
  explicit MethodMetrics(std::string_view name);

  void call_ended(absl::StatusCode code, Duration length);
  void attempt_added(bool is_hedge) { (is_hedge ? hedges_ : retries_).add(); }

 private:
  const std::string method_;
  std::array<std::unique_ptr<Series>, 17> calls_;  // By code, for those that have occurred.
  Series latency_;
  Series retries_;
  Series hedges_;
};

}  // namespace fanout::internal
