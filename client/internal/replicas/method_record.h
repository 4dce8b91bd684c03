#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fanout/base/hook.h"
#include "fanout/loop/clock.h"

namespace fanout::internal {

class Endpoint;
class MethodRecord;

// Attempts are timed by a count of ticks, which costs a healthy call no reading of the clock.
using Ticks = std::int64_t;
inline constexpr std::chrono::milliseconds kTick{25};

// Longer than most pauses for garbage collection, or TCP's resending of one lost packet.
inline constexpr Ticks kGrace = std::chrono::milliseconds(200) / kTick;

// An attempt for as long as it is with a replica, as those who judge the replica see it.
struct Flight : Link {
  explicit Flight(Callback rescue_callback) : rescue(rescue_callback) {}

  Hook rescue;  // Run as a job, when a read should be sent elsewhere.
  Endpoint* endpoint = nullptr;
  MethodRecord* method = nullptr;    // Null unless replicas were being judged when it began.
  const std::string* key = nullptr;  // Its hash_key, if any.
  std::uint64_t number = 0;          // Among its method's unary attempts. 0 for a stream.
  std::uint64_t answers_before = 0;  // How many the service had had when it began.
  Ticks begun = 0;
  TimePoint started = kNever;  // Exactly, but only if a policy or a trace needs it.
  bool rescuable = false;
  bool late = false;     // Its age has reached 2 × p98 + kGrace.
  bool excused = false;  // Late, but not overdue: no replica was answering its method.
  bool copied = false;   // It was overdue, and a copy has been sent to another replica.
};

// How one method is doing over all replicas. Replicas are compared within a method, so that a slow
// or broken method is not taken for a slow or broken replica.
class MethodRecord : public Link {
 public:
  // For a unary attempt. Unlinking the flight ends the watch on it.
  void watch(Flight& flight, Ticks now) {
    flight.number = ++newest_;
    flight.begun = now;
    awaited_.push_back(flight);
  }
  bool idle() const { return awaited_.empty() && late_count == 0; }

  void learn_from_answer(const Flight& flight, Ticks now);

  // Takes out an attempt that has become late, if there is one. Only the oldest is looked at.
  Flight* take_late(Ticks now);

  // Whether an attempt that began later has been answered.
  bool overtaken(const Flight& flight) const { return newest_answered_ > flight.number; }

  // Whether another replica would almost surely have answered it by now.
  bool had_time(const Flight& flight, Ticks now) const;

  // Bad attempts, by their replica's id and the hash of their key, until the method works
  // elsewhere.
  std::vector<std::pair<std::uint64_t, std::optional<std::uint64_t>>> pending;
  int late_count = 0;  // Still in flight, so their ages need the ticks to go on.
  std::optional<double> mean_log_latency;  // Only for Balancing::kPowerOfTwoChoices.

 private:
  struct Sample {
    std::uint32_t replica = 0;  // The low half of its id, or 0 if it stands for any replica.
    std::uint32_t ticks = 0;
  };

  Ticks p98_elsewhere(const Flight& flight) const;
  bool is_overdue(const Flight& oldest) const;

  List<Flight> awaited_;               // Unanswered and not yet late, oldest first.
  std::uint64_t newest_ = 0;           // A Flight::number.
  std::uint64_t newest_answered_ = 0;  // Likewise.
  std::array<Sample, 128> samples_;    // Of the latest answers, in a ring.
  std::size_t sample_count_ = 0;
  Ticks sampled_at_ = 0;
  int samples_this_tick_ = 0;
};

}  // namespace fanout::internal
