#pragma once

#include <cstdint>
#include <memory>
#include <source_location>
#include <vector>

#include "fanout/proxy/internal/state.h"

namespace fanout {

enum class TaskState : std::uint8_t {
  kPending,    // Suspended.
  kRunning,    // On its loop's thread at this moment.
  kDone,       // Returned.
  kFailed,     // Threw.
  kCancelled,  // Ended by Cancelled.
};

namespace internal {

class ScopeState;

// The state of a Task: the result of a coroutine, apart from the function and the value's type.
class TaskCore : public State {
 public:
  // The task that the caller runs, if any.
  static TaskCore* current();

  // Runs the task in a child of the caller's scope, up to its first suspension.
  void start();

  // What ~Task does.
  void join() noexcept {
    if (!ready()) join_slowly();
  }

  void cancel() final;
  TaskState state() const;

  void set_awaited(State* awaited) { awaited_ = awaited; }
  void list_blockers(std::vector<State*>& blockers) const final;

 protected:
  // Throws std::logic_error unless the caller is a coroutine.
  explicit TaskCore(const std::source_location& origin);

  // Calls the function, destroys it, and returns where its result is stored.
  virtual void* invoke() = 0;

 private:
  void run();
  void join_slowly() noexcept;
  bool wait_for_end(bool interruptible);

  std::shared_ptr<ScopeState> scope_;
  State* awaited_ = nullptr;
  const int exceptions_at_start_;
  bool ended_by_cancellation_ = false;
};

}  // namespace internal
}  // namespace fanout
