#pragma once

#include <mutex>

#include "fanout/base/list.h"
#include "fanout/loop/internal/waiter.h"

namespace fanout::internal {

// Coroutines and threads that wait their turn. Every function is called under its owner's lock.
class WaitList {
 public:
  struct Entry : Waiter {
    void* parcel = nullptr;
  };

  // Joins the list and waits under the caller's scope, with `lock` released meanwhile.
  [[nodiscard]] Wake wait(std::unique_lock<std::mutex>& lock, void* parcel = nullptr);

  // Wakes the first that still waits, if any. Its entry is valid until the lock is released.
  const Entry* wake_one();

  void wake_all();

 private:
  List<Entry> entries_;
};

}  // namespace fanout::internal
