#include "fanout/loop/internal/wait_list.h"

namespace fanout::internal {

Wake WaitList::wait(std::unique_lock<std::mutex>& lock, void* parcel) {
  Entry entry;
  entry.parcel = parcel;
  entries_.push_back(entry);
  lock.unlock();
  const Wake wake = entry.wait();
  lock.lock();
  entry.unlink();
  return wake;
}

const WaitList::Entry* WaitList::wake_one() {
  while (Entry* entry = entries_.pop_front()) {
    if (entry->signal()) return entry;
  }
  return nullptr;
}

void WaitList::wake_all() {
  while (wake_one() != nullptr) {
  }
}

}  // namespace fanout::internal
