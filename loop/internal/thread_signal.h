#pragma once

#include <semaphore.h>

#include <algorithm>
#include <cerrno>
#include <chrono>

#include "fanout/loop/clock.h"

namespace fanout::internal {

// A semaphore that a thread blocks on. Unlike std::binary_semaphore it may be destroyed as soon as
// the wait returns, and unlike a condition variable it still works after fork().
class ThreadSignal {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): sem_init does it.
  ThreadSignal() { sem_init(&semaphore_, 0, 0); }
  ThreadSignal(const ThreadSignal&) = delete;
  ThreadSignal& operator=(const ThreadSignal&) = delete;
  ~ThreadSignal() { sem_destroy(&semaphore_); }

  void post() { sem_post(&semaphore_); }

  // Takes one post. False if `limit`, on the steady clock, came first.
  bool wait_until(TimePoint limit) {
    const auto since_boot = std::max(limit.time_since_epoch(), Duration::zero());
    const auto seconds = std::chrono::floor<std::chrono::seconds>(since_boot);
    const timespec when{seconds.count(), std::chrono::nanoseconds(since_boot - seconds).count()};
    while (true) {
      const int result = limit == kNever ? sem_wait(&semaphore_)
                                         : sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &when);
      if (result == 0 || errno != EINTR) return result == 0;
    }
  }

 private:
  sem_t semaphore_;
};

}  // namespace fanout::internal
