#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "fanout/loop/clock.h"
#include "fanout/loop/internal/hook.h"

namespace fanout::internal {

class TimerHeap;

// A callback that a loop runs at a set time: see Scheduler::set_timer. It belongs to that loop's
// thread. Destroying it cancels it.
class Timer {
 public:
  explicit Timer(Callback callback) : callback_(callback) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  bool armed() const { return heap_ != nullptr; }
  inline void cancel();

 private:
  friend class TimerHeap;

  Callback callback_;
  TimerHeap* heap_ = nullptr;
  std::size_t index_ = 0;
};

// All the timers of one loop, ordered by time, then rank, then the order in which they were set.
class TimerHeap {
 public:
  TimerHeap() = default;
  TimerHeap(const TimerHeap&) = delete;
  TimerHeap& operator=(const TimerHeap&) = delete;
  ~TimerHeap() { clear(); }

  std::size_t size() const { return entries_.size(); }
  TimePoint earliest() const { return entries_.empty() ? kNever : entries_.front().when; }

  void add(Timer& timer, TimePoint when, std::uint32_t rank);
  void remove(Timer& timer);
  void fire_earliest();
  void clear();

 private:
  struct Entry {
    TimePoint when;
    std::uint32_t rank;
    std::uint64_t sequence;
    Timer* timer;
  };

  static bool precedes(const Entry& a, const Entry& b);
  void put(std::size_t index, const Entry& entry);
  void fill_hole(std::size_t hole, const Entry& entry);

  std::vector<Entry> entries_;
  std::uint64_t next_sequence_ = 0;
};

void Timer::cancel() {
  if (armed()) heap_->remove(*this);
}

}  // namespace fanout::internal
