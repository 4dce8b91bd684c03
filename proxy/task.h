#pragma once

#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include "fanout/proxy/internal/task_core.h"
#include "fanout/proxy/proxy.h"

namespace fanout {

// Owns a coroutine, and is a proxy of its result. The destructor waits for the coroutine's end and
// never throws; it cancels first if the owner is unwinding or cancelled. So the function may use
// whatever outlives the Task. Copies made as a Proxy own nothing.
//
// cancel() makes the coroutine's next wait throw Cancelled; it settles when it has unwound.
template <class T>
class [[nodiscard]] Task : public Proxy<T> {
 public:
  Task() = default;
  Task(Task&& other) noexcept
      : Proxy<T>(std::move(other)),
        core_(std::exchange(other.core_, nullptr)) {}  // NOLINT(bugprone-use-after-move)

  // Waits for the coroutine that this owned, as the destructor does.
  Task& operator=(Task other) noexcept {
    std::swap<Proxy<T>>(*this, other);
    std::swap(core_, other.core_);
    return *this;
  }

  ~Task() {
    if (core_ == nullptr) return;
    core_->join();
    core_->drop_reference();
  }

  // Never waits.
  TaskState state() const {
    return static_cast<const internal::TaskCore&>(*internal::Access::handle(*this)).state();
  }

  // For the library's own use: starts `core`, which is new.
  explicit Task(internal::TaskCore* core)
      : Proxy<T>(internal::Access::proxy<T>(internal::Handle(core))) {
    core->start(internal::current_context());
    core->add_early_reference();
    core_ = core;
  }

 private:
  friend class TaskGroup;

  internal::TaskCore* core_ = nullptr;
};

namespace internal {

template <class T, class Function>
class TaskOf final : public TaskCore {
 public:
  TaskOf(const Scheduler& loop, Function function, const std::source_location& origin)
      : TaskCore(loop, origin), function_(std::move(function)) {}

 private:
  void* invoke() override {
    // On the coroutine's stack, so that its captures are destroyed before the task ends.
    Function function = std::move(function_).value();
    function_.reset();
    if constexpr (std::is_void_v<T>) {
      function();
      return &value_.emplace();
    } else {
      return &value_.emplace(function());
    }
  }

  std::optional<Function> function_;
  std::optional<Stored<T>> value_;
};

}  // namespace internal

// Runs `function` as a coroutine on the caller's loop and in its scope: at once, up to its first
// suspension. Throws std::logic_error unless the caller is a coroutine, and
// Error(RESOURCE_EXHAUSTED) if there is no stack for another.
template <class Function>
auto async(Function function, std::source_location place = std::source_location::current()) {
  using Result = std::decay_t<std::invoke_result_t<Function&>>;
  return Task<Result>(new internal::TaskOf<Result, Function>(internal::loop_for_task(),
                                                             std::move(function), place));
}

}  // namespace fanout
