#pragma once

#include <cstddef>
#include <cstdint>

#include "fanout/loop/clock.h"

// The two judgements behind RequestQueue: when to refuse requests, and how fast to start them.
namespace fanout::web::internal {

// Tells overload from a burst. As in CoDel, what counts is a standing queue: one in which the wait
// stays above a target. A burst makes such a queue too, but one that shrinks. So we take a standing
// queue for overload only if it keeps growing, or is both slow and lasting.
class OverloadDetector {
 public:
  explicit OverloadDetector(Duration target) : target_(target) {}

  // Call it before each round, with the arrival of the oldest request and how many are waiting.
  void observe(TimePoint now, TimePoint oldest, std::size_t length);

  [[nodiscard]] bool overloaded() const { return state_ == State::kOverloaded; }

  // A wait that is too long even for a queue that is not growing.
  [[nodiscard]] Duration long_wait() const { return 4 * target_; }

 private:
  enum class State : std::uint8_t { kNormal, kStanding, kOverloaded };

  [[nodiscard]] bool is_growing(TimePoint now, std::size_t length);

  const Duration target_;
  State state_ = State::kNormal;
  TimePoint last_above_target_;
  TimePoint standing_since_;
  std::size_t shortest_ = 0;  // The least length of the standing queue.
};

// Bounds the rate at which requests start while the loop is behind.
//
// A page that first calls its backends costs almost nothing to start. Its work comes later, with
// the replies, when it can no longer be refused. So a loop that is behind must not start all that
// waits. If it has lately got through 100 requests a second while busy half the time, it can do
// 200, and it starts a little more than that. The rest stay in the queue. This is a token bucket,
// filled once a tick.
class StartPacer {
 public:
  explicit StartPacer(Duration tick) : tick_(tick) {}

  [[nodiscard]] TimePoint next_tick() const { return tick_began_ + tick_; }

  // `cpu_time` is the thread's so far. `was_waiting` says that requests were waiting for this tick,
  // and `peers` is how many pacers, with this one, share the loop.
  void begin_tick(TimePoint now, Duration cpu_time, bool was_waiting, std::size_t peers);

  [[nodiscard]] bool has_room() const { return tokens_ >= 1; }

  void request_started();
  void request_finished(TimePoint started);

  // Tells it roughly what one request has cost. Requests that are known to be cheap may always take
  // half of their pacer's even share of the loop, however much the others ask for.
  void add_cost(Duration cpu_time);

 private:
  const Duration tick_;
  TimePoint tick_began_;
  Duration cpu_time_{};  // When the tick began.
  // Since then. Some requests, such as event streams, seem never to end, so both are counted.
  std::size_t starts_and_ends_ = 0;
  double tokens_ = 0;

  // Moving averages.
  double requests_per_tick_ = 0;
  double utilisation_ = 0;
  double ticks_per_request_ = 0;
  int cost_samples_ = 0;
};

}  // namespace fanout::web::internal
