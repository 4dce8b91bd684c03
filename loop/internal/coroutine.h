#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>
#include <span>

#include "fanout/base/hook.h"
#include "fanout/loop/internal/context.h"
#include "fanout/loop/internal/fiber.h"

namespace fanout::internal {

class Scheduler;

// A fiber that a loop schedules. The object lies at the top of its own stack, and goes with it when
// the body returns. Everything but wake() is for the loop's thread.
class Coroutine {
 public:
  // Runs `body` as a new coroutine, at once, up to its first suspension. Throws
  // Error(RESOURCE_EXHAUSTED) if there is no stack for it.
  static void start(Scheduler& scheduler, Callback body, Context context,
                    const std::source_location& place);

  // Called by the coroutine itself. Returns after exactly one wake(), which may come first.
  void suspend() { fiber_.leave(); }

  // Makes the coroutine ready. From any thread.
  void wake();

  // Called by the coroutine itself: returns in the loop's next turn.
  void yield();

  Scheduler& scheduler() const { return scheduler_; }
  const std::source_location& place() const { return place_; }

  // How many tasks lie between this one and one that the loop itself started.
  std::uint32_t depth() const { return depth_; }

  // What ends the current wait if the loop shuts down, if anything does.
  const Hook* interrupt = nullptr;

  // The Task that this coroutine runs, if any. Opaque to the loop.
  void* task = nullptr;

 private:
  Coroutine(Scheduler& scheduler, std::span<std::byte> stack, std::size_t usable_bytes,
            Callback body, Context context, const std::source_location& place);
  ~Coroutine() = default;

  void run();
  void resume();
  void shut_down() const;

  Scheduler& scheduler_;
  const std::span<std::byte> stack_;
  const Callback body_;
  Context context_;
  const std::source_location place_;
  std::uint32_t depth_ = 0;
  Fiber fiber_;
  Hook resume_{Callback::to<&Coroutine::resume>(this)};
  Hook shut_down_{Callback::to<&Coroutine::shut_down>(this)};
};

}  // namespace fanout::internal
