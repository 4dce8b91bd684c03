#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <source_location>
#include <vector>

#include "fanout/loop/internal/context.h"
#include "fanout/proxy/internal/state.h"

namespace fanout {

enum class TaskState : std::uint8_t {
  kPending,    // Has not ended, and is not the one that asks.
  kRunning,    // Is the one that asks.
  kDone,       // Returned.
  kFailed,     // Threw.
  kCancelled,  // Ended by Cancelled.
};

namespace internal {

class WaitEdge;

// The state of a Task: the result of a coroutine, apart from the function and the value's type.
class TaskCore : public State {
 public:
  // The task that the caller runs, if any.
  static TaskCore* current();

  // Runs the task in a child of `parent`, up to its first suspension. On its loop only.
  void start(const Context& parent);

  // What ~Task does.
  void join() noexcept {
    if (!ready()) join_slowly();
  }

  void cancel() final;
  TaskState state() const;

  // Has `hook` run once the task has settled. Unlike a listener it is under no lock, and does not
  // count as waiting for the task. On its loop only.
  void on_end(const Hook* hook) { on_end_ = hook; }

  // Has `hook` run, on this task's stack, whenever it is about to wait for another task of its loop
  // that has such a hook. This is how a part of a page learns that it waits for another.
  void on_join(const Hook* hook) { on_join_ = hook; }

  // The caller is about to wait for `awaited`.
  static void note_wait_for(const State& awaited);

  void set_edge(const WaitEdge* edge) { edge_ = edge; }
  void list_blockers(std::vector<State*>& blockers) const final;
  WaitDescription describe() const final;

  // The task is about to have `failure` thrown at it.
  void note_thrown(const SharedFailure& failure);

 protected:
  TaskCore(const Scheduler& loop, const std::source_location& origin);

  // Calls the function, destroys it, and returns where its result is stored.
  virtual void* invoke() = 0;

 private:
  friend class OwnedTasks;

  void abandon() final;
  void run();
  void join_slowly() noexcept;
  bool wait_for_end(bool interruptible);

  ScopeState* scope_ = nullptr;              // The coroutine's, which cancel() needs after its end:
  std::shared_ptr<ScopeState> ended_scope_;  // it is then moved here.
  const WaitEdge* edge_ = nullptr;
  const Hook* on_end_ = nullptr;
  const Hook* on_join_ = nullptr;
  const int exceptions_at_start_;
  bool ended_by_cancellation_ = false;
  bool last_thrown_had_scope_ = false;

  // For OwnedTasks.
  std::atomic<bool> is_input_ = false;
  TaskCore* next_owned_ = nullptr;
};

// The loop that fanout::async uses. Throws std::logic_error unless the caller is a coroutine.
Scheduler& loop_for_task();

}  // namespace internal
}  // namespace fanout
