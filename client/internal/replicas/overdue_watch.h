#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "fanout/base/list.h"
#include "fanout/client/internal/replicas/track_record.h"
#include "fanout/loop/internal/scheduler/timer.h"

namespace fanout::internal {

class Endpoint;
class MethodPace;
class Scheduler;

// An attempt for as long as it is with a replica, as those who judge the replica see it.
struct Flight : Link {
  enum class Kind : std::uint8_t {
    kRead,   // Unary and free of side effects, so that a copy of it can be a probe.
    kProbe,  // Such a copy.
    kOther,
  };

  Endpoint* endpoint = nullptr;
  MethodPace* pace = nullptr;  // Null if its age says nothing, as a stream's does not.
  std::uint64_t number = 0;    // Among the attempts of its method.
  Ticks begun = 0;
  TimePoint started = kNever;  // Exactly, but only if a policy or a trace needs it.
  Kind kind = Kind::kOther;
  bool overdue = false;
};

// How long one method's attempts take, over all replicas. Each method has its own, so that a slow
// method is not taken for a slow replica.
class MethodPace : public Link {
 private:
  friend class OverdueWatch;

  List<Flight> awaited_;  // Unanswered and not yet overdue, oldest first.
  std::uint64_t awaited_count_ = 0;
  std::uint64_t begun_ = 0;
  std::uint64_t newest_answered_ = 0;  // A Flight::number.
  std::uint64_t last_in_outage_ = 0;   // Likewise: the latest to begin while few were answered.
  Ticks newest_took_ = 0;
  double typical_ = 1;  // In ticks: a geometric mean, which follows a change within a few answers.
  double tail_ = 1;     // About the 98th percentile, which takes dozens.
  std::uint64_t tail_raised_by_ = 0;
};

// Finds the attempts that are overdue: far older than their method's usually get, while attempts
// that began later have been answered. When all replicas slow down together nothing is overtaken,
// and so nothing is overdue. It ticks only while it watches something.
class OverdueWatch {
 public:
  // Is given all that one tick has found, so that replicas can be compared fairly.
  using Listener = std::function<void(std::span<Flight* const>)>;

  OverdueWatch(Scheduler& loop, Listener listener);

  Ticks ticks() const { return ticks_; }

  void add(Flight& flight, MethodPace& pace) {
    if (!pace.linked()) activate(pace);
    flight.pace = &pace;
    flight.number = ++pace.begun_;
    flight.begun = ticks_;
    pace.awaited_.push_back(flight);
    ++pace.awaited_count_;
  }

  // Whether it is no longer watched because it began in an outage that all replicas shared.
  static bool is_left_from_outage(const Flight& flight) {
    return flight.pace != nullptr && !flight.linked() && !flight.overdue;
  }

  // The next three take only a flight that was added.
  static void remove(Flight& flight) {
    if (!flight.linked()) return;
    flight.unlink();
    --flight.pace->awaited_count_;
  }

  // Learns the method's pace from an answer by the replica with that id.
  void learn(const Flight& flight, std::uint64_t replica) const;

  // For one that its caller gave up before it could become overdue.
  bool was_lagging(const Flight& flight) const;

 private:
  enum class Finding : std::uint8_t {
    kInTime,
    kOverdue,
    kLeftFromOutage,  // No evidence against the replica that it happens to be with.
  };

  void activate(MethodPace& pace);
  void tick();
  Finding examine(const Flight& oldest) const;

  Scheduler& loop_;
  const Listener listener_;
  List<MethodPace> active_;
  std::vector<Flight*> found_;
  Ticks ticks_ = 0;
  TimePoint ticked_at_;
  Timer timer_{Callback::to<&OverdueWatch::tick>(this)};
};

}  // namespace fanout::internal
