#pragma once

#include "fanout/base/list.h"

namespace fanout::internal {

// A member function and its object, in two words: `Callback::to<&Connection::flush>(this)`.
// The function may not throw.
class Callback {
 public:
  template <auto Member, class Owner>
  static Callback to(Owner* owner) {
    return {[](void* self) noexcept { (void)(static_cast<Owner*>(self)->*Member)(); }, owner};
  }

  void operator()() const { function_(owner_); }

 private:
  using Function = void (*)(void*) noexcept;

  Callback(Function function, void* owner) : function_(function), owner_(owner) {}

  Function function_;
  void* owner_;
};

// A callback that waits in a list: as a job of a loop, for a cancellation, for a proxy to settle.
// It is taken off the list before it runs, and may then destroy itself.
class Hook : public Link {
 public:
  explicit Hook(Callback callback) : callback_(callback) {}

  void run() const { callback_(); }

 private:
  Callback callback_;
};

// Empties `hooks`, running each, and any that they add.
inline void run_all(List<Hook>& hooks) {
  while (const Hook* hook = hooks.pop_front()) hook->run();
}

}  // namespace fanout::internal
