#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <vector>

#include "fanout/base/list.h"
#include "fanout/loop/clock.h"

namespace fanout::web::internal {

// The requests that one loop has read and not yet started. It starts them in short rounds, between
// which the loop reads its sockets, and no faster than the loop can finish them. So a backlog forms
// here, where it can still be refused. Each route has a lane of its own. docs/production.md gives
// the rules, under "Overload". It knows nothing of sockets or timers.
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
  };

  // `target` is ServerOptions::max_queue_wait. `cpu_clock` gives the CPU time of the loop's thread.
  RequestQueue(Duration target, std::size_t lanes, std::function<TimePoint()> clock,
               std::function<Duration()> cpu_clock);

  // All entries of one lane agree on `sheddable`. A lane that is not is neither shed nor paced.
  void push(Entry& entry, std::size_t lane, bool sheddable, TimePoint arrived);
  void remove(Entry& entry);  // Does nothing unless it is waiting.
  void finished(const Entry& entry);

  // Starts and sheds requests for a few milliseconds. Returns when the next round is due, which may
  // be past or kNever. After push() it is due at once.
  TimePoint run_round();

 private:
  struct Lane : fanout::internal::Link {
    bool sheddable = true;
    fanout::internal::List<Entry> waiting;
    Duration served{};  // Its start tag, as in start-time fair queueing.
    // Of the work that a request leaves for after start(), which for a page is nearly all of it.
    Duration mean = std::chrono::milliseconds(4);
    Duration geometric_mean = mean;
    int samples = 0;
    TimePoint sampled_at;
    int unsampled = 0;  // Requests that have finished since then.
  };

  [[nodiscard]] Lane* next_lane();
  void start_one(Lane& lane);
  void shed_if_overloaded();
  [[nodiscard]] bool may_start(const Lane& lane) const;
  [[nodiscard]] bool has_waited(const Lane& lane, Duration limit) const;
  void lower_costs_if_idle();
  Duration take_work_done();

  const Duration target_;
  const std::function<TimePoint()> clock_;
  const std::function<Duration()> cpu_clock_;
  TimePoint now_;  // As last read in a round.
  TimePoint next_round_ = kNever;
  bool in_round_ = false;

  std::vector<Lane> lanes_;
  fanout::internal::List<Lane> active_;  // Those that may have requests.
  std::size_t length_ = 0;

  TimePoint booked_until_ = TimePoint::min();
  Duration served_{};  // The tag of the lane that was last chosen.
  TimePoint standing_since_ = kNever;
  TimePoint overloaded_until_;

  TimePoint measured_at_;
  Duration cpu_accounted_{};  // The CPU clock then, plus the time that starts have taken since.
  TimePoint window_began_;
  Duration work_in_window_{};
  int idle_windows_ = 0;  // In a row.
};

}  // namespace fanout::web::internal
