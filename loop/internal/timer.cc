#include "fanout/loop/internal/timer.h"

#include <tuple>

namespace fanout::internal {

void TimerHeap::add(Timer& timer, TimePoint when, std::uint32_t rank) {
  timer.cancel();
  entries_.emplace_back();
  timer.heap_ = this;
  fill_hole(entries_.size() - 1, {when, rank, next_sequence_++, &timer});
}

void TimerHeap::remove(Timer& timer) {
  timer.heap_ = nullptr;
  const Entry last = entries_.back();
  entries_.pop_back();
  if (last.timer != &timer) fill_hole(timer.index_, last);
}

void TimerHeap::fire_earliest() {
  Timer& timer = *entries_.front().timer;
  remove(timer);
  timer.callback_();
}

void TimerHeap::clear() {
  for (const Entry& entry : entries_) entry.timer->heap_ = nullptr;
  entries_.clear();
}

bool TimerHeap::precedes(const Entry& a, const Entry& b) {
  return std::tie(a.when, a.rank, a.sequence) < std::tie(b.when, b.rank, b.sequence);
}

void TimerHeap::put(std::size_t index, const Entry& entry) {
  entries_[index] = entry;
  entry.timer->index_ = index;
}

void TimerHeap::fill_hole(std::size_t hole, const Entry& entry) {
  while (hole > 0 && precedes(entry, entries_[(hole - 1) / 2])) {
    put(hole, entries_[(hole - 1) / 2]);
    hole = (hole - 1) / 2;
  }
  for (std::size_t child = (2 * hole) + 1; child < entries_.size(); child = (2 * hole) + 1) {
    if (child + 1 < entries_.size() && precedes(entries_[child + 1], entries_[child])) ++child;
    if (!precedes(entries_[child], entry)) break;
    put(hole, entries_[child]);
    hole = child;
  }
  put(hole, entry);
}

}  // namespace fanout::internal
