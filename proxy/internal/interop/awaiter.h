#pragma once

#include <coroutine>
#include <type_traits>
#include <utility>

#include "fanout/proxy/internal/continuation.h"

namespace fanout {
namespace internal {

// `co_await proxy`, apart from the value's type.
class AwaiterCore {
 public:
  explicit AwaiterCore(Handle source) : source_(std::move(source)) {}
  AwaiterCore(const AwaiterCore&) = delete;
  AwaiterCore& operator=(const AwaiterCore&) = delete;
  ~AwaiterCore();

  bool await_ready() const { return source_->ready(); }
  void await_suspend(std::coroutine_handle<> coroutine);

 protected:
  // The settled state. Throws its failure.
  const State& success() const {
    source_->get();
    return *source_;
  }

 private:
  class Resumer;

  Handle source_;
  Resumer* resumer_ = nullptr;
};

template <class T>
struct ReferenceAwaiter : AwaiterCore {
  using AwaiterCore::AwaiterCore;

  std::add_lvalue_reference_t<const T> await_resume() const {
    return static_cast<std::add_lvalue_reference_t<const T>>(
        *static_cast<const Stored<T>*>(success().value()));
  }
};

template <class T>
struct ValueAwaiter : AwaiterCore {
  using AwaiterCore::AwaiterCore;

  T await_resume() const { return static_cast<T>(take_value<T>(success())); }
};

}  // namespace internal

template <class T>
auto operator co_await(const Proxy<T>& proxy) {
  return internal::ReferenceAwaiter<T>(internal::Access::handle(proxy));
}

template <class T>
auto operator co_await(Proxy<T>&& proxy) {
  return internal::ValueAwaiter<T>(internal::Access::handle(std::move(proxy)));
}

}  // namespace fanout
