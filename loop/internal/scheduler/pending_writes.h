#pragma once

#include <atomic>
#include <cstddef>
#include <mutex>

#include "fanout/loop/internal/wait_list.h"

namespace fanout::internal {

// Counts a loop's calls with side effects, which must end before the loop may stop. Thread-safe.
class PendingWrites {
 public:
  void add() { ++count_; }
  void remove();
  std::size_t count() const { return count_; }
  bool none() const { return count_ == 0; }

  // Waits, under the caller's scope, for a moment when there are none. False if the wait was cut
  // short.
  bool wait();

 private:
  std::atomic<std::size_t> count_ = 0;
  std::mutex mutex_;
  WaitList waiters_;
};

}  // namespace fanout::internal
