#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <optional>

#include "fanout/base/list.h"
#include "fanout/loop/clock.h"
#include "fanout/web/internal/server/overload.h"

namespace fanout::web::internal {

// The requests that one loop has read and not yet started. It starts them in short rounds, between
// which the loop reads its sockets, so that a backlog forms here, where it can be measured and
// refused. Each route has a lane of its own, and lanes take turns, so a costly route does not hold
// up the others. It knows nothing of sockets or timers.
class RequestQueue {
  struct Lane;

 public:
  // A request. From inside any of these functions it may push itself again, or destroy itself.
  class Entry : public fanout::internal::Link {
   public:
    // Asked when its turn has come. If false, the entry has been dealt with and is not started.
    virtual bool admit(Duration waited) = 0;
    // Its owner calls finished() when the work is done.
    virtual void start() = 0;
    // Called in place of both if it has waited too long.
    virtual void shed() = 0;

   protected:
    ~Entry() = default;

   private:
    friend class RequestQueue;
    Lane* lane_ = nullptr;
    TimePoint arrived_;
    TimePoint started_;
  };

  // `target` is ServerOptions::max_queue_wait. `cpu_clock` gives the CPU time of the loop's thread.
  RequestQueue(Duration target, std::size_t lanes, std::function<TimePoint()> clock,
               std::function<Duration()> cpu_clock);

  // All entries of one lane agree on `sheddable`. A lane that is not is neither shed nor paced.
  void push(Entry& entry, std::size_t lane, bool sheddable, TimePoint arrived);
  void remove(Entry& entry);  // Does nothing unless it is waiting.
  void finished(const Entry& entry);

  // Starts and sheds requests for a few milliseconds. Returns when the next round is due, which may
  // be now or kNever. After push() and finished() it is due at once.
  TimePoint run_round();

 private:
  struct Lane : fanout::internal::Link {
    explicit Lane(Duration tick) : pacer(tick) {}

    bool sheddable = true;
    fanout::internal::List<Entry> waiting;
    StartPacer pacer;
    bool backlogged = false;  // Its last turn ended with requests left.
  };

  Entry& pop(Lane& lane);
  void watch_for_overload();
  void shed_expired(Lane& lane);
  void advance(StartPacer& pacer, bool was_waiting, std::size_t peers);
  TimePoint take_turn(Lane& lane, TimePoint round_end);

  const Duration target_;
  const Duration tick_;
  const std::function<TimePoint()> clock_;
  const std::function<Duration()> cpu_clock_;
  TimePoint now_;  // As last read in this round.
  OverloadDetector detector_;
  // Paces all lanes together through a burst. Under overload each has its own, so that the requests
  // of a costly route cannot use up the tokens of a cheap one.
  StartPacer shared_pacer_{tick_};
  std::optional<Duration> cpu_at_last_finish_;  // Kept only while the loop is behind.
  bool backlogged_ = false;                     // The last round ended with requests left.
  std::deque<Lane> lanes_;
  fanout::internal::List<Lane>
      turns_;  // The lanes that may have requests, in order of their turns.
  std::size_t length_ = 0;
  std::size_t active_lanes_ = 0;  // At the start of the round.
};

}  // namespace fanout::web::internal
