#include "fanout/loop/internal/waiter.h"

#include <cerrno>
#include <exception>
#include <limits>
#include <stdexcept>

#include "fanout/loop/internal/context.h"
#include "fanout/loop/internal/coroutine.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/scope.h"

namespace fanout::internal {

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): a coroutine needs no semaphore.
Waiter::Waiter() : Hook(Callback::to<&Waiter::signal>(this)), coroutine_(this_thread().coroutine) {
  if (coroutine_ != nullptr) return;
  require_can_wait();
  sem_init(&semaphore_, 0, 0);
}

Waiter::~Waiter() {
  if (coroutine_ == nullptr) sem_destroy(&semaphore_);
}

Wake Waiter::wait(TimePoint until) {
  const TimePoint deadline = current_context().deadline();
  return until <= deadline ? wait(until, Wake::kSignalled, true)
                           : wait(deadline, Wake::kDeadline, true);
}

Wake Waiter::wait_past_deadline() { return wait(kNever, Wake::kDeadline, true); }

void Waiter::wait_uninterruptibly() { wait(kNever, Wake::kDeadline, false); }

bool Waiter::finish(Wake reason) {
  Coroutine* const coroutine = coroutine_;
  Wake expected = Wake::kNotYet;
  if (!outcome_.compare_exchange_strong(expected, reason, std::memory_order_acq_rel)) return false;
  if (coroutine != nullptr) {
    coroutine->wake();
  } else {
    sem_post(&semaphore_);
  }
  return true;
}

Wake Waiter::wait(TimePoint limit, Wake at_limit, bool interruptible) {
  at_limit_ = at_limit;
  unwinding_ = std::uncaught_exceptions() > 0;
  ScopeState* const scope = interruptible && !unwinding_ ? current_context().scope.get() : nullptr;
  Hook on_cancel(Callback::to<&Waiter::cancel>(this));
  if (scope != nullptr && !scope->attach(on_cancel)) cancel();
  coroutine_ != nullptr ? suspend(limit, interruptible) : block(limit);
  if (scope != nullptr) scope->detach(on_cancel);
  return outcome_.load(std::memory_order_acquire);
}

// A limit in the past still goes through a timer, which fires only after sockets have been read.
void Waiter::suspend(TimePoint limit, bool interruptible) {
  Scheduler& scheduler = coroutine_->scheduler();
  Timer timer(Callback::to<&Waiter::expire>(this));
  if (limit != kNever) {
    // Those who share a deadline learn of it from the inside out: first calls, then tasks, then
    // their owners. So an owner sees the error that names the call, or its task's fallback.
    const std::uint32_t rank = std::numeric_limits<std::uint32_t>::max() - coroutine_->depth();
    scheduler.set_timer(timer, limit, at_limit_ == Wake::kDeadline ? rank : 0);
  }
  const Hook on_shutdown(Callback::to<&Waiter::shut_down>(this));
  if (interruptible) {
    if (scheduler.closing()) shut_down();
    coroutine_->interrupt = &on_shutdown;
  }
  coroutine_->suspend();
  coroutine_->interrupt = nullptr;
}

void Waiter::block(TimePoint limit) {
  if (limit != kNever) {
    const auto since_boot = std::max(limit.time_since_epoch(), Duration::zero());
    const auto seconds = std::chrono::floor<std::chrono::seconds>(since_boot);
    const timespec when{seconds.count(), std::chrono::nanoseconds(since_boot - seconds).count()};
    do {
      if (sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &when) == 0) return;
    } while (errno == EINTR);
    expire();
  }
  while (sem_wait(&semaphore_) != 0) {
  }
}

bool can_wait() { return this_thread().coroutine != nullptr || Scheduler::current() == nullptr; }

void require_can_wait() {
  if (can_wait()) return;
  throw std::logic_error(
      "fanout: a plain handler on a loop's thread cannot wait, since that would stop the loop; "
      "continue with then(), or start a coroutine with fanout::spawn");
}

Error deadline_error() {
  return Error(absl::DeadlineExceededError("the scope's deadline passed while waiting"), {},
               /*maybe_executed=*/true);
}

void throw_if_interrupted(Wake wake) {
  if (wake == Wake::kCancelled) throw Cancelled();
  if (wake == Wake::kDeadline) throw deadline_error();
}

void throw_if_cancelled() {
  if (cancelled() && std::uncaught_exceptions() == 0) throw Cancelled();
}

void throw_if_scope_ended() {
  throw_if_cancelled();
  if (current_deadline() <= now()) throw deadline_error();
}

}  // namespace fanout::internal
