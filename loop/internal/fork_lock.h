#pragma once

#include <pthread.h>

namespace fanout::internal {

// Has fork() hold `kLock`. Otherwise a child could inherit it from a thread that it does not have,
// and wait for ever. Call this before the first use of the lock.
template <auto& kLock>
void hold_during_fork() {
  const auto lock = [] { kLock.lock(); };
  const auto unlock = [] { kLock.unlock(); };
  [[maybe_unused]] static const int registered = pthread_atfork(lock, unlock, unlock);
}

}  // namespace fanout::internal
