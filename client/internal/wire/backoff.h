#pragma once

#include <algorithm>
#include <cmath>

#include "fanout/base/random.h"
#include "fanout/loop/clock.h"

namespace fanout::internal {

// The pause after failure number `failures`: min(initial * multiplier^(failures - 1), most), give
// or take 20%.
inline Duration backoff(int failures, Duration initial, double multiplier, Duration most) {
  const double grown = static_cast<double>(initial.count()) * std::pow(multiplier, failures - 1);
  const double capped = std::min({grown, static_cast<double>(most.count()), 1e18});
  return Duration(static_cast<Duration::rep>(capped * absl::Uniform(random_bits(), 0.8, 1.2)));
}

// Between tries to connect. gRPC's own runs from 1 s to 120 s, which no page can wait.
inline Duration reconnect_backoff(int failures) {
  return backoff(failures, std::chrono::milliseconds(100), 1.6, std::chrono::seconds(2));
}

}  // namespace fanout::internal
