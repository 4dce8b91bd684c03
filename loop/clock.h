#pragma once

#include <chrono>

namespace fanout {

using Duration = std::chrono::steady_clock::duration;
using TimePoint = std::chrono::steady_clock::time_point;

// The deadline of something that has none.
inline constexpr TimePoint kNever = TimePoint::max();

// The time on the current loop's clock, which may be virtual. Off a loop, the steady clock.
TimePoint now();

namespace internal {

// `start + delay`, or kNever where that would overflow.
constexpr TimePoint after(TimePoint start, Duration delay) {
  return delay >= kNever - start ? kNever : start + delay;
}

}  // namespace internal
}  // namespace fanout
