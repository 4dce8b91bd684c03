#pragma once

#include "fanout/base/list.h"
#include "fanout/client/internal/replicas/method_record.h"
#include "fanout/loop/internal/scheduler/timer.h"

namespace fanout::internal {

class Scheduler;

// Finds the attempts that are late: age > 2 × p98 + 200 ms, where p98 is that of their method at
// the other replicas. It looks at the front of each method's queue, and ticks only while it has to.
class OverdueWatch {
 public:
  class Listener {
   public:
    virtual void found_late(Flight& flight) = 0;
    virtual void tick_ended() = 0;

   protected:
    ~Listener() = default;
  };

  OverdueWatch(Scheduler& loop, Listener& listener) : loop_(loop), listener_(listener) {}

  Ticks ticks() const { return ticks_; }

  // For a unary attempt. Unlinking the flight ends the watch on it.
  void add(Flight& flight) {
    MethodRecord& method = *flight.method;
    if (!method.linked()) activate(method);
    flight.number = ++method.newest;
    flight.begun = ticks_;
    method.awaited.push_back(flight);
  }

  // Learns from an answer how long its method takes.
  void learn(const Flight& flight) const;

  // Whether an attempt of its method that began later has been answered.
  static bool overtaken(const Flight& flight) {
    return flight.method->newest_answered > flight.number;
  }

  // Whether the other replicas would almost surely have answered it by now.
  bool had_time(const Flight& flight) const;

 private:
  void activate(MethodRecord& method);
  void tick();
  void examine(MethodRecord& method);

  Scheduler& loop_;
  Listener& listener_;
  List<MethodRecord> active_;
  Ticks ticks_ = 0;
  Timer timer_{Callback::to<&OverdueWatch::tick>(this)};
};

}  // namespace fanout::internal
