#pragma once

#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

namespace fanout::internal {

struct Context;
class Scheduler;

// A function of any type, which may be move-only, that is called once.
class Routine {
 public:
  Routine() = default;
  Routine(const Routine&) = delete;
  Routine& operator=(const Routine&) = delete;
  virtual ~Routine() = default;
  virtual void run() = 0;
};

template <class Function>
std::unique_ptr<Routine> make_routine(Function function) {
  struct Wrapper final : Routine {
    explicit Wrapper(Function&& wrapped) : function(std::move(wrapped)) {}
    void run() override { (void)function(); }
    Function function;
  };
  return std::make_unique<Wrapper>(std::move(function));
}

// Has `runner` call a function of no result that calls `function`, and returns what that gave.
template <class Function, class Runner>
auto result_through(Function& function, Runner runner) {
  using Result = std::decay_t<std::invoke_result_t<Function&>>;
  if constexpr (std::is_void_v<Result>) {
    runner([&] { function(); });
  } else {
    std::optional<Result> result;
    runner([&] { result.emplace(function()); });
    return std::move(result).value();
  }
}

// Queues `routine` as a detached coroutine on `scheduler`. From any thread.
void spawn_on(Scheduler& scheduler, std::unique_ptr<Routine> routine,
              const std::source_location& place);

// The same, in `context` and not in what it would keep of the caller's.
void spawn_in(Scheduler& scheduler, std::unique_ptr<Routine> routine, Context context,
              const std::source_location& place);

// As spawn_on, for a background coroutine.
void spawn_background_on(Scheduler& scheduler, std::unique_ptr<Routine> routine,
                         const std::source_location& place);

// The caller's loop, or the shared one on an ordinary thread.
Scheduler& nearest_loop();

// Runs `scheduler` on this thread until `routine` and all calls with side effects have ended.
void run_on(Scheduler& scheduler, std::unique_ptr<Routine> routine,
            const std::source_location& place);

}  // namespace fanout::internal
