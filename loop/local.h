#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

namespace fanout {

namespace internal {

// What tells one Local from all others. Its address would not, since a later one may reuse that.
class LocalKey {
 public:
  const void* find() const;
  void set(std::shared_ptr<const void> value);

 private:
  std::atomic<std::uint64_t> id_ = 0;  // Given at the first set(), so that constinit works.
};

}  // namespace internal

// A variable with one value for each coroutine or ordinary thread, as thread_local has for each
// thread. Tasks, spawned coroutines and `then` functions start with their starter's value; what
// they set stays their own.
template <class T>
class Local {
 public:
  Local() = default;
  explicit Local(T initial) : initial_(std::move(initial)) {}
  Local(const Local&) = delete;
  Local& operator=(const Local&) = delete;

  // Valid until the caller next sets this variable.
  const T& get() const {
    const void* value = key_.find();
    return value != nullptr ? *static_cast<const T*>(value) : initial_;
  }
  const T& operator*() const { return get(); }
  const T* operator->() const { return std::addressof(get()); }

  // Throws std::logic_error in a plain Asio handler or an asio::awaitable, which have no value of
  // their own, unless it is inside with_scope().
  void set(T value) { key_.set(std::make_shared<const T>(std::move(value))); }
  Local& operator=(T value) {
    set(std::move(value));
    return *this;
  }

 private:
  internal::LocalKey key_;
  const T initial_{};
};

}  // namespace fanout
