#pragma once

#include <atomic>

namespace fanout::internal {

// A lock for short sections that are seldom contended. It takes one atomic instruction where
// std::mutex takes two, and tasks spend most of their time on those.
class SpinLock {
 public:
  void lock() {
    if (held_.exchange(true, std::memory_order_acquire)) lock_slowly();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  void lock_slowly();

  std::atomic<bool> held_ = false;
};

}  // namespace fanout::internal
