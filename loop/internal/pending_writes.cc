#include "fanout/loop/internal/pending_writes.h"

namespace fanout::internal {

void PendingWrites::remove() {
  if (--count_ > 0) return;
  const std::lock_guard lock(mutex_);
  if (none()) run_all(waiters_);
}

Wake PendingWrites::wait() {
  Waiter waiter;
  std::unique_lock lock(mutex_);
  if (none()) return Wake::kSignalled;
  waiters_.push_back(waiter);
  lock.unlock();
  const Wake wake = waiter.wait();
  lock.lock();
  waiter.unlink();
  return wake;
}

}  // namespace fanout::internal
