#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "fanout/loop/clock.h"
#include "fanout/loop/metadata.h"

namespace fanout {

namespace internal {
class ScopeState;
}

struct ScopeOptions {
  // The earliest of these two and the enclosing scope's deadline holds.
  std::optional<Duration> timeout = {};
  std::optional<TimePoint> deadline = {};

  // Sent with every call. It adds to the enclosing scope's, and replaces keys that both have.
  Metadata metadata = {};

  // Cancels the scope when stop is requested, from any thread.
  std::stop_token stop_token = {};

  // Cuts off the enclosing deadline and cancellation, for clean-up and multi-step writes.
  bool shield = false;
};

// Gives a deadline, metadata and cancellation to every wait, call and task that is started while it
// lives. Those keep them after it ends: leaving a scope cancels nothing. It is a local variable of
// a coroutine or of an ordinary thread.
class [[nodiscard("give the Scope a name, or it ends at once")]] Scope {
 public:
  [[nodiscard("give the Scope a name, or it ends at once")]] explicit Scope(
      const ScopeOptions& options = {});
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  // Waits inside throw Cancelled; tasks, and calls with no side effects, are cancelled. May be
  // called from any thread.
  void cancel();

 private:
  std::shared_ptr<internal::ScopeState> state_;
  std::shared_ptr<internal::ScopeState> outer_;
};

// The caller's deadline, or kNever.
TimePoint current_deadline();

// What the caller's scopes send with every call.
Metadata current_metadata();

// Whether the caller has been cancelled, for long computations that never suspend.
bool cancelled();

}  // namespace fanout
