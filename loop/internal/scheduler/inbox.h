#pragma once

#include <mutex>

#include "fanout/base/hook.h"

namespace fanout::internal {

// The jobs that other threads have given to a loop. Thread-safe.
class Inbox {
 public:
  // `wake` is called when the inbox stops being empty. It runs under the lock, and so never after
  // the inbox has closed.
  explicit Inbox(Callback wake) : wake_(wake) {}

  // False if the inbox has closed.
  [[nodiscard]] bool post(Hook& job) {
    const std::lock_guard lock(mutex_);
    if (closed_) return false;
    if (jobs_.empty()) wake_();
    jobs_.push_back(job);
    return true;
  }

  // Takes `job` out, wherever it has got to. On the loop's thread.
  void revoke(Hook& job) {
    const std::lock_guard lock(mutex_);
    job.unlink();
  }

  void move_to(List<Hook>& ready) {
    const std::lock_guard lock(mutex_);
    ready.splice_back(jobs_);
  }

  bool empty() const {
    const std::lock_guard lock(mutex_);
    return jobs_.empty();
  }

  bool close_if_empty() {
    const std::lock_guard lock(mutex_);
    closed_ = jobs_.empty();
    return closed_;
  }

 private:
  const Callback wake_;
  mutable std::mutex mutex_;
  List<Hook> jobs_;
  bool closed_ = false;
};

}  // namespace fanout::internal
