#pragma once

#include <memory>
#include <utility>

namespace fanout {

namespace internal {

const void* find_local(const void* key);
void set_local(const void* key, std::shared_ptr<const void> value);

}  // namespace internal

// A variable with one value for each coroutine or ordinary thread, as thread_local has for each
// thread. Tasks, spawned coroutines and `then` functions start with their starter's value; what
// they set stays their own. Declare it at namespace scope.
template <class T>
class Local {
 public:
  Local() = default;
  explicit Local(T initial) : initial_(std::move(initial)) {}
  Local(const Local&) = delete;
  Local& operator=(const Local&) = delete;

  // Valid until the caller next sets this variable.
  const T& get() const {
    const void* value = internal::find_local(this);
    return value != nullptr ? *static_cast<const T*>(value) : initial_;
  }
  const T& operator*() const { return get(); }
  const T* operator->() const { return std::addressof(get()); }

  void set(T value) { internal::set_local(this, std::make_shared<const T>(std::move(value))); }
  Local& operator=(T value) {
    set(std::move(value));
    return *this;
  }

 private:
  const T initial_{};
};

}  // namespace fanout
