#pragma once

#include "fanout/proxy/internal/failure.h"

namespace fanout::internal {

class State;
class TaskCore;
class Waiter;

// Records, while it lives, that the calling task waits for `awaited`, unless that would close a
// cycle among the tasks and proxies of the caller's loop.
class WaitEdge {
 public:
  WaitEdge(State& awaited, const Waiter& waiter);
  WaitEdge(const WaitEdge&) = delete;
  WaitEdge& operator=(const WaitEdge&) = delete;
  ~WaitEdge();

  // Null, or an error that names the cycle. It has been logged.
  const FailurePtr& cycle() const { return cycle_; }

  // Null once the task has been woken, though it may not have run yet.
  State* awaited() const;

 private:
  State& awaited_;
  const Waiter& waiter_;
  TaskCore* task_;
  FailurePtr cycle_;
};

}  // namespace fanout::internal
