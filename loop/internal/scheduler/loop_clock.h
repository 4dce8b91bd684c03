#pragma once

#include <memory>
#include <random>

#include "fanout/loop/clock.h"

namespace fanout::internal {

class Reactor;

// Tells a loop the time, and gives it a turn when a timer is due. It is real or virtual.
class LoopClock {
 public:
  // What a clock needs of its loop.
  class Owner {
   public:
    virtual void turn() = 0;
    virtual TimePoint next_timer() const = 0;

    // Whether work is in progress, and none of it can go on until time passes or a socket is ready.
    virtual bool is_blocked() const = 0;

   protected:
    ~Owner() = default;
  };

  static std::unique_ptr<LoopClock> make(bool is_virtual, Owner& owner, Reactor& reactor);

  LoopClock(const LoopClock&) = delete;
  LoopClock& operator=(const LoopClock&) = delete;
  virtual ~LoopClock() = default;

  virtual TimePoint now() const = 0;

  // Timers up to this time may fire. Sockets have been read since, so a reply that came in time
  // beats its deadline even if the loop was too busy to see it.
  TimePoint horizon() const { return horizon_; }

  // When the clock will give the loop a turn, or kNever. An earlier timer needs a turn_ended().
  TimePoint alarm() const { return alarm_; }

  // Arranges a turn for the owner's next timer.
  virtual void turn_ended() = 0;

  // Moves a real clock's horizon back to `time`.
  virtual void rewind_horizon(TimePoint /*time*/) {}

  // A virtual clock stands still while there have been more pauses than resumptions.
  virtual void pause() {}
  virtual void resume() {}

  // What makes random choices the same in every run, or null if they need not be.
  virtual std::mt19937_64* repeatable_bits() { return nullptr; }

 protected:
  LoopClock() = default;

  TimePoint horizon_ = std::chrono::steady_clock::now();
  TimePoint alarm_ = kNever;
};

}  // namespace fanout::internal
