#include "fanout/loop/internal/scheduler/pending_writes.h"

#include "fanout/loop/internal/waiter.h"

namespace fanout::internal {

void PendingWrites::remove() {
  if (--count_ > 0) return;
  const std::lock_guard lock(mutex_);
  if (none()) waiters_.wake_all();
}

bool PendingWrites::wait() {
  std::unique_lock lock(mutex_);
  if (none()) return true;
  Waiter waiter("calls with side effects to end");
  waiters_.add(waiter);
  lock.unlock();
  const Wake wake = waiter.wait();
  lock.lock();
  waiter.unlink();
  return wake == Wake::kSignalled;
}

}  // namespace fanout::internal
