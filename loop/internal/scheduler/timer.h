#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "fanout/base/hook.h"
#include "fanout/loop/clock.h"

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

  struct Key {
    TimePoint when;
    std::uint32_t rank = 0;
    std::uint64_t sequence = 0;

    auto operator<=>(const Key&) const = default;
  };

  Callback callback_;
  TimerHeap* heap_ = nullptr;
  Key key_;
  Timer* earlier_ = nullptr;  // Its neighbours in its run.
  Timer* later_ = nullptr;
  std::size_t index_ = 0;  // In the heap, if it is the first of its run.
};

// All the timers of one loop, ordered by time, then rank, then the order in which they were set.
// Those that are set in that order, like the deadlines of calls that share a timeout, form a run: a
// list of which only the first is in the heap.
class TimerHeap {
 public:
  TimerHeap() = default;
  TimerHeap(const TimerHeap&) = delete;
  TimerHeap& operator=(const TimerHeap&) = delete;
  ~TimerHeap() { clear(); }

  std::size_t size() const { return size_; }
  TimePoint earliest() const { return entries_.empty() ? kNever : entries_.front().key.when; }

  void add(Timer& timer, TimePoint when, std::uint32_t rank);
  void remove(Timer& timer);
  void fire_earliest();
  void clear();

 private:
  struct Entry {
    Timer::Key key;
    Timer* timer;
  };

  void put(std::size_t index, const Entry& entry);
  void fill_hole(std::size_t hole, const Entry& entry);

  std::vector<Entry> entries_;
  Timer* newest_ = nullptr;  // The end of the run that the next timer may join.
  std::size_t size_ = 0;
  std::uint64_t next_sequence_ = 0;
};

void Timer::cancel() {
  if (armed()) heap_->remove(*this);
}

}  // namespace fanout::internal
