#pragma once

#include <concepts>
#include <coroutine>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "fanout/loop/clock.h"
#include "fanout/loop/internal/context.h"
#include "fanout/loop/internal/context_guards.h"
#include "fanout/loop/metadata.h"

namespace fanout {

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
// lives. Those keep them after it ends: leaving a scope cancels nothing.
//
// It must be a local variable on the stack. In a function that uses co_await, or on the heap, it
// could stay in force while its thread serves other requests, so there the constructor throws
// std::logic_error. Use with_scope().
class [[nodiscard("give the Scope a name, or it ends at once")]] Scope {
 public:
  [[nodiscard("give the Scope a name, or it ends at once")]] FANOUT_ON_STACK explicit Scope(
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

namespace internal {

// A new scope inside that of `outer`, which is not put in force.
std::shared_ptr<ScopeState> make_scope(const Context& outer, const ScopeOptions& options);

// While one lives, the caller has a Context of its own: a copy of its former one, in a new scope.
class PrivateContext {
 public:
  explicit PrivateContext(const ScopeOptions& options);
  PrivateContext(const PrivateContext&) = delete;
  PrivateContext& operator=(const PrivateContext&) = delete;
  ~PrivateContext();

 private:
  Context context_;  // For a coroutine, its former one. Otherwise the new one.
  Context* const outer_;
};

// What a coroutine returns that starts only when it is awaited, such as an asio::awaitable.
template <class T>
concept LazyCoroutine = requires(typename std::coroutine_traits<T>::promise_type& promise) {
  { promise.initial_suspend() } -> std::convertible_to<std::suspend_always>;
};

}  // namespace internal

// Calls `function` in a scope with `options`, and returns its result. Locals that it sets end with
// it. What it starts keeps both, which is how co_await code and callbacks give them to their calls:
//
//   auto score = fanout::with_scope({.timeout = 1s}, [&] { return users.async(get_score, name); });
//
// `function` itself may not use co_await. Throws std::logic_error in a stackful coroutine of
// another library, where it could suspend all the same.
template <class Function>
auto with_scope(const ScopeOptions& options, Function&& function) {
  static_assert(!internal::LazyCoroutine<std::invoke_result_t<Function>>,
                "the function of with_scope returns a coroutine, which would start only after the "
                "scope has ended; put with_scope around the calls inside that coroutine");
  const internal::PrivateContext context(options);
  return std::forward<Function>(function)();
}

// The caller's deadline, or kNever.
TimePoint current_deadline();

// What the caller's scopes send with every call.
Metadata current_metadata();

// Whether the caller has been cancelled, for long computations that never suspend.
bool cancelled();

}  // namespace fanout
