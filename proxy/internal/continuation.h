#pragma once

#include <functional>
#include <optional>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "fanout/loop/clock.h"
#include "fanout/loop/internal/context.h"
#include "fanout/proxy/internal/operation.h"
#include "fanout/proxy/internal/owned_tasks.h"

namespace fanout {

template <class T>
class Proxy;
template <class T>
class Task;

namespace internal {

template <class T>
std::type_identity<T> value_type_of(const Proxy<T>&);

// A Proxy or a Task, and the type of its value.
template <class P>
concept AnyProxy = requires(const std::remove_cvref_t<P>& proxy) { value_type_of(proxy); };
template <AnyProxy P>
using ValueOf = typename decltype(value_type_of(std::declval<const P&>()))::type;

// Whether an argument of type A&& is a Task that its caller is about to destroy, and so wait for.
template <class A>
inline constexpr bool kTemporaryTask = false;
template <class T>
inline constexpr bool kTemporaryTask<Task<T>> = true;

// For a static_assert that fails only where its function is used.
template <class>
inline constexpr bool kAllowed = false;

// The way from a proxy to its handle and back, for the library.
struct Access {
  template <class T>
  static const Handle& handle(const Proxy<T>& proxy) {
    return proxy.handle_;
  }
  template <class T>
  static Handle handle(Proxy<T>&& proxy) {
    return std::move(proxy.handle_);
  }
  template <class T>
  static OwnedTasks& tasks(Proxy<T>& proxy) {
    return proxy.tasks_;
  }
  template <class T>
  static Proxy<T> proxy(Handle handle) {
    return Proxy<T>(std::move(handle));
  }
};

// What a proxy holds when its function returns R. A view would outlive the value that it shows.
template <class R>
struct Flattened : std::conditional<std::is_same_v<R, std::string_view>, std::string, R> {};
template <AnyProxy R>
struct Flattened<R> : std::type_identity<ValueOf<R>> {};
template <class R>
using Flat = typename Flattened<std::remove_cvref_t<R>>::type;

// When a continuation runs its function. Otherwise it passes its source's result along.
enum class RunOn : std::uint8_t { kSuccess, kFailure, kEither };

// `then`, `or_else` and `on_settled`, apart from the function and the value's type.
class ContinuationCore : public Operation {
 public:
  // Whether the caller is a function of `then` or `or_else`.
  static bool is_making_a_value();

 protected:
  ContinuationCore(Handle source, RunOn run_on, const std::source_location& origin);

  // Calls the function, as a plain handler in the context of whoever attached it.
  virtual void invoke(Handle source) = 0;

  // Settles as `inner` does.
  void follow(Handle inner);

 private:
  void start() final { watch({&input_, 1}); }
  void input_settled(std::size_t index) final;
  void stop(Stop reason) final;

  Input input_;
  Context context_;
  std::optional<RunOn> run_on_;  // Empty once the function has run.
};

// `Function` takes the source's handle, and returns something that makes a T, or a proxy of T.
template <class T, class Function>
class Continuation final : public ContinuationCore {
 public:
  Continuation(Handle source, RunOn run_on, Function function, const std::source_location& origin)
      : ContinuationCore(std::move(source), run_on, origin), function_(std::move(function)) {}

 private:
  void invoke(Handle source) override {
    // The function may cancel this very proxy, which calls clean_up().
    Function function = std::move(function_).value();
    function_.reset();
    using Result = decltype(function(source));
    if constexpr (AnyProxy<Result>) {
      static_assert(
          std::is_same_v<ValueOf<Result>, T>,
          "the function of or_else must return the proxy's own type of value, or a proxy of that");
      follow(Access::handle(function(source)));
    } else if constexpr (std::is_void_v<Result>) {
      static_assert(std::is_void_v<T>,
                    "the function of or_else must return a value to use in place of the failure");
      function(source);
      succeed(&value_.emplace());
    } else {
      succeed(&value_.emplace(function(source)));
    }
  }

  void clean_up() override { function_.reset(); }

  std::optional<Function> function_;
  std::optional<Stored<T>> value_;
};

template <class T, class Function>
Handle continue_with(Handle source, RunOn run_on, Function function,
                     const std::source_location& origin) {
  return (new Continuation<T, Function>(std::move(source), run_on, std::move(function), origin))
      ->launch();
}

// Settles as `source` does, or with DEADLINE_EXCEEDED after `limit`.
Handle with_timeout(Handle source, Duration limit, const std::source_location& origin);

}  // namespace internal
}  // namespace fanout
