#pragma once

#include <cstddef>
#include <source_location>
#include <utility>

#include "fanout/base/list.h"
#include "fanout/proxy/task.h"

namespace fanout {

// Owns any number of tasks, and forgets each when it ends. The first to fail cancels the rest, and
// any that are added later. It belongs to the loop that its tasks run on.
class TaskGroup {
 public:
  TaskGroup();
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  // As ~Task, for all of them. A failure that wait() did not throw goes to the log hook.
  ~TaskGroup();

  // Takes over `task`. The proxy that it returns may be ignored.
  template <class T>
  auto add(Task<T> task) {
    adopt(internal::Access::tasks(task).pop());
    return Member<T>{static_cast<Proxy<T>&&>(task)};
  }

  // As add(fanout::async(function)).
  template <class Function>
  auto async(Function function, std::source_location place = std::source_location::current()) {
    return add(fanout::async(std::move(function), place));
  }

  // Suspends until no task is left, then throws the first failure, if there was one. A task that
  // was cancelled has not failed. The wait itself ends as one for a proxy does.
  void wait();

  // Cancels the tasks, and any that are added later. Never waits.
  void cancel();

  // How many have not ended.
  std::size_t size() const { return size_; }

 private:
  // A proxy without [[nodiscard]].
  template <class T>
  struct Member : Proxy<T> {};

  class Entry;

  void adopt(internal::TaskCore* task);
  void note_end(const internal::TaskCore& task);

  internal::List<Entry> entries_;
  std::size_t size_ = 0;
  internal::FailurePtr failure_;
  const int exceptions_at_start_;
  bool cancelled_ = false;
};

}  // namespace fanout
