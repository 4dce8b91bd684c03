#include "fanout/loop/internal/scheduler/pending_writes.h"

namespace fanout::internal {

void PendingWrites::remove() {
  if (--count_ > 0) return;
  const std::lock_guard lock(mutex_);
  if (none()) waiters_.wake_all();
}

Wake PendingWrites::wait() {
  std::unique_lock lock(mutex_);
  return none() ? Wake::kSignalled : waiters_.wait(lock);
}

}  // namespace fanout::internal
