#pragma once

#include <utility>

namespace fanout::internal {

class TaskCore;

// The tasks that a proxy owns, and waits for when it is destroyed. Most proxies own none. A Task
// owns its own, and what is derived from temporary tasks takes them over.
class OwnedTasks {
 public:
  OwnedTasks() = default;

  // `task` has just been started, and no other thread knows of it.
  explicit OwnedTasks(TaskCore& task);

  OwnedTasks(OwnedTasks&& other) noexcept : last_(std::exchange(other.last_, nullptr)) {}
  OwnedTasks& operator=(OwnedTasks other) noexcept {
    std::swap(last_, other.last_);
    return *this;
  }
  ~OwnedTasks() {
    if (last_ != nullptr) join_all();
  }

  friend void swap(OwnedTasks& a, OwnedTasks& b) noexcept { std::swap(a.last_, b.last_); }

  // Takes over the tasks of `input`, a proxy that is being consumed. From now on each is cancelled
  // once nobody wants its result, as the losers of `any` must be.
  void take_over(OwnedTasks& input) {
    if (input.last_ != nullptr) append(input);
  }

  // Gives up the first task, with a reference to it. Null if there is none.
  TaskCore* pop();

 private:
  void append(OwnedTasks& input);
  void join_all() noexcept;

  TaskCore* last_ = nullptr;  // Of a ring, so that two sets are joined in constant time.
};

}  // namespace fanout::internal
