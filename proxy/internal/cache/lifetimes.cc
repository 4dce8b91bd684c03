#include "fanout/proxy/internal/cache/lifetimes.h"

#include <algorithm>
#include <chrono>
#include <random>

#include "fanout/base/random.h"
#include "fanout/base/retry_after.h"
#include "fanout/proxy/cache.h"

namespace fanout::internal::cache {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstBackoff = 100ms;
constexpr Duration kLongestBackoff = 5s;
constexpr double kBackoffJitter = 0.2;
constexpr Duration kLongestRetryAfter = 10min;  // One mistaken header must not cost a day.
constexpr Duration kFailureMemory = 1min;

// A random part of `length`, of less than the share `most`.
Duration random_part(Duration length, double most) {
  const double share = most * std::generate_canonical<double, 32>(random_bits());
  return std::chrono::duration_cast<Duration>(length * share);
}

}  // namespace

Expiry expiry_of_value(const CacheOptions& options, TimePoint time) {
  const TimePoint fresh_until = after(time, options.ttl - random_part(options.ttl, options.jitter));
  return {fresh_until, after(fresh_until, options.stale)};
}

Expiry expiry_of_failure(const absl::Status& failure, int in_a_row, bool has_value,
                         TimePoint time) {
  Duration pause = std::min(kFirstBackoff * (1 << std::min(in_a_row - 1, 16)), kLongestBackoff);
  // One failure may be chance, and with no value to give, a pause would fail more askers for it.
  if (in_a_row == 1 && !has_value) pause = {};
  pause -= random_part(pause, kBackoffJitter);
  if (const auto asked = retry_after(failure)) {
    pause = std::max(pause, std::min<Duration>(*asked, kLongestRetryAfter));
  }
  return {after(time, pause), after(time, pause + kFailureMemory)};
}

}  // namespace fanout::internal::cache
