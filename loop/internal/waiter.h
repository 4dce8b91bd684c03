#pragma once

#include <semaphore.h>

#include <atomic>
#include <cstdint>

#include "fanout/base/hook.h"
#include "fanout/loop/clock.h"
#include "fanout/loop/error.h"

namespace fanout::internal {

class Coroutine;

// Why a wait ended.
enum class Wake : std::uint8_t { kNotYet, kSignalled, kDeadline, kCancelled };

// One suspension of a coroutine, or one blocking of an ordinary thread. Every wait in the library
// is this: make a Waiter, put it where the other side finds it, call one of the wait functions
// exactly once, and take it out again. As a Hook it signals itself.
//
// A waiter that another thread may signal is listed, signalled and unlisted under one lock.
class Waiter : public Hook {
 public:
  // Throws std::logic_error in a plain handler on a loop's thread, which must never wait.
  Waiter();
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter();

  // Ends the wait, from any thread, even before it begins. False if it has ended for another
  // reason: then what was to be handed over must go to somebody else.
  bool signal() { return finish(Wake::kSignalled); }

  bool ended() const { return outcome_.load(std::memory_order_relaxed) != Wake::kNotYet; }

  // Until signal(), the scope's deadline or cancellation. Cancellation is ignored while the stack
  // unwinds. At `until` the wait counts as signalled.
  [[nodiscard]] Wake wait(TimePoint until = kNever);

  // Like wait(), but the scope's deadline is ignored.
  [[nodiscard]] Wake wait_past_deadline();

  // Until signal() and nothing else, not even the loop's shutdown. For joining work that uses the
  // caller's stack.
  void wait_uninterruptibly();

 private:
  bool finish(Wake reason);
  Wake wait(TimePoint limit, Wake at_limit, bool interruptible);
  void suspend(TimePoint limit, bool interruptible);
  void block(TimePoint limit);
  void expire() { finish(at_limit_); }
  void cancel() { finish(Wake::kCancelled); }
  void shut_down() { finish(unwinding_ ? Wake::kDeadline : Wake::kCancelled); }

  Coroutine* const coroutine_;
  std::atomic<Wake> outcome_ = Wake::kNotYet;
  Wake at_limit_ = Wake::kDeadline;
  bool unwinding_ = false;
  sem_t semaphore_;  // Only for a thread.
};

// Whether the caller is a coroutine or an ordinary thread, and not a plain handler.
bool can_wait();

// Throws std::logic_error in a plain handler.
void require_can_wait();

// The error of a wait that ran into its scope's deadline.
Error deadline_error();

// Throws Cancelled or deadline_error(), unless the wait was signalled.
void throw_if_interrupted(Wake wake);

// Throws Cancelled if the caller is cancelled and its stack is not unwinding.
void throw_if_cancelled();

// The same, or deadline_error(). For the start of work that cannot always be stopped.
void throw_if_scope_ended();

}  // namespace fanout::internal
