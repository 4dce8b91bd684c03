#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fanout/base/hook.h"
#include "fanout/loop/clock.h"

namespace fanout::internal {

class Endpoint;
struct MethodRecord;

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
  bool late = false;           // It has outlasted its method's patience.
  bool excused = false;        // Late, but not overdue: no replica was answering its method.
  bool copied = false;         // It was overdue, and a copy has been sent to another replica.
};

// A bad attempt, as evidence against a replica.
struct Charge {
  std::uint64_t replica;             // Its id.
  std::optional<std::uint64_t> key;  // The hash of the attempt's hash_key.
};

// How one method is doing over all replicas. Replicas are compared within a method, so that a slow
// or broken method is not taken for a slow or broken replica.
struct MethodRecord : Link {
  struct Answer {
    std::uint32_t replica = 0;  // The low half of its id, or 0 if it stands for any replica.
    std::uint32_t ticks = 0;
  };

  List<Flight> awaited;               // Unanswered and not yet late, oldest first.
  int late_count = 0;                 // Unanswered and late. Their ages need the ticks to go on.
  std::uint64_t newest = 0;           // A Flight::number.
  std::uint64_t newest_answered = 0;  // Likewise.
  std::array<Answer, 128> answers;    // The latest, in a ring.
  std::size_t answer_count = 0;
  int answers_this_tick = 0;
  std::vector<Charge> pending;             // Until another replica shows that the method can work.
  std::optional<double> mean_log_latency;  // Only for Balancing::kPowerOfTwoChoices.
};

}  // namespace fanout::internal
