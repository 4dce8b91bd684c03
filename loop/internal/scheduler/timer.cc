#include "fanout/loop/internal/scheduler/timer.h"

namespace fanout::internal {

void TimerHeap::add(Timer& timer, TimePoint when, std::uint32_t rank) {
  timer.cancel();
  timer.key_ = {when, rank, next_sequence_++};
  timer.earlier_ = newest_ != nullptr && newest_->key_ < timer.key_ ? newest_ : nullptr;
  timer.later_ = nullptr;
  if (timer.earlier_ != nullptr) {
    timer.earlier_->later_ = &timer;
  } else {
    entries_.emplace_back();
    fill_hole(entries_.size() - 1, {timer.key_, &timer});
  }
  timer.heap_ = this;
  newest_ = &timer;
  ++size_;
}

void TimerHeap::remove(Timer& timer) {
  timer.heap_ = nullptr;
  --size_;
  if (newest_ == &timer) newest_ = timer.earlier_;
  if (timer.later_ != nullptr) timer.later_->earlier_ = timer.earlier_;
  if (timer.earlier_ != nullptr) {
    timer.earlier_->later_ = timer.later_;
  } else if (timer.later_ != nullptr) {
    fill_hole(timer.index_, {timer.later_->key_, timer.later_});
  } else {
    const Entry last = entries_.back();
    entries_.pop_back();
    if (last.timer != &timer) fill_hole(timer.index_, last);
  }
}

void TimerHeap::fire_earliest() {
  Timer& timer = *entries_.front().timer;
  remove(timer);
  timer.callback_();
}

void TimerHeap::clear() {
  while (!entries_.empty()) remove(*entries_.back().timer);
}

void TimerHeap::put(std::size_t index, const Entry& entry) {
  entries_[index] = entry;
  entry.timer->index_ = index;
}

void TimerHeap::fill_hole(std::size_t hole, const Entry& entry) {
  while (hole > 0 && entry.key < entries_[(hole - 1) / 2].key) {
    put(hole, entries_[(hole - 1) / 2]);
    hole = (hole - 1) / 2;
  }
  for (std::size_t child = (2 * hole) + 1; child < entries_.size(); child = (2 * hole) + 1) {
    if (child + 1 < entries_.size() && entries_[child + 1].key < entries_[child].key) ++child;
    if (entry.key < entries_[child].key) break;
    put(hole, entries_[child]);
    hole = child;
  }
  put(hole, entry);
}

}  // namespace fanout::internal
