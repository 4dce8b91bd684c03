#pragma once

#include <cstdint>
#include <memory>
#include <source_location>
#include <string_view>

#include "fanout/loop/clock.h"
#include "fanout/proxy/internal/cache/entry_table.h"
#include "fanout/proxy/internal/state.h"
#include "fanout/proxy/internal/task_core.h"

namespace fanout::internal::cache {

// One fetch of a key's value. It is a task, so that the search for cycles among tasks also finds
// fills that wait for each other. It has nothing of the context of whoever made it.
class Fill final : public TaskCore {
 public:
  // Exactly one of these is called, once. Each returns the settled result for the askers.
  class Owner {
   public:
    virtual Handle run_fill(const Fill& fill) = 0;
    virtual Handle fail_unstarted(const Fill& fill) = 0;  // For want of a stack or a loop.

   protected:
    ~Owner() = default;
  };

  static Handle make(std::shared_ptr<Owner> owner, OwnedKey key, TimePoint deadline,
                     Scheduler& loop, const std::source_location& origin);
  static Fill& of(const Handle& fill) { return static_cast<Fill&>(*fill); }

  // Has it run on the `loop` that it was made for. From any thread, but not under the owner's lock.
  static void launch(Handle fill, Scheduler& loop);

  // One asker's wait for it, as a span called `name`. Cancelling that leaves the fill alone.
  static Handle join(Handle fill, std::string_view name, const std::source_location& place);

  const OwnedKey key;
  const TimePoint deadline;
  const std::uint32_t generation;  // Of fork().
  bool has_askers = false;         // Under the owner's lock. A refresh may have none.

 private:
  class Launcher;
  class Miss;

  Fill(std::shared_ptr<Owner> owner, OwnedKey owned, TimePoint due, const Scheduler& loop,
       const std::source_location& origin);

  void* invoke() override;

  std::shared_ptr<Owner> owner_;  // Until it has been called.
  Handle result_;                 // The task itself always succeeds.
};

// A visitor's own loop may stop running, or be destroyed, while others still wait for the fill. So
// this is the shared loop, unless the caller's is in virtual time and alone has its clock.
Scheduler& loop_for_fills();

}  // namespace fanout::internal::cache
