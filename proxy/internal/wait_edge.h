#pragma once

#include "fanout/proxy/internal/failure.h"

namespace fanout::internal {

class State;
class TaskCore;

// Records, while it lives, that the calling task waits for `awaited`, unless that would close a
// cycle among the tasks and proxies of the caller's loop.
class WaitEdge {
 public:
  explicit WaitEdge(State& awaited);
  WaitEdge(const WaitEdge&) = delete;
  WaitEdge& operator=(const WaitEdge&) = delete;
  ~WaitEdge();

  // Null, or an error that names the cycle. It has been logged.
  const FailurePtr& cycle() const { return cycle_; }

 private:
  TaskCore* task_;
  FailurePtr cycle_;
};

}  // namespace fanout::internal
