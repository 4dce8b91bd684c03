#pragma once

#include <cstddef>
#include <span>

#include "fanout/base/hook.h"

namespace fanout::internal {

// A function on a stack of its own, with its own C++ exception state. This is the one place where
// stacks are switched, and where sanitizers are told of it.
class Fiber {
 public:
  // What a debugger needs in order to walk a suspended stack: the registers of leave()'s caller.
  struct Frame {
    const void* pc = nullptr;  // Null while the fiber runs.
    const void* stack_pointer = nullptr;
    const void* frame_pointer = nullptr;
  };

  Fiber(std::span<std::byte> stack, Callback body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();  // Only once the body has returned.

  // Runs the body until it leaves or returns. True if it returned.
  bool enter();

  // Called by the body: goes back to the caller of enter(), until the next enter().
  [[gnu::noinline]] void leave();

  // While the body is in leave(): fills the front of `buffer` with its return addresses, from the
  // innermost out, and returns that part. The body does not notice.
  std::span<void*> backtrace(std::span<void*> buffer);

  const Frame& suspended_at() const { return suspended_at_; }

 private:
  struct Switch;
  struct Backtrace;

  // The Itanium C++ ABI's __cxa_eh_globals.
  struct Exceptions {
    void* caught = nullptr;
    unsigned int uncaught = 0;
  };

  // What ASan and TSan know about one side of a switch.
  struct Side {
    const void* stack_bottom = nullptr;
    std::size_t stack_bytes = 0;
    void* thread_sanitizer_fiber = nullptr;
  };

  Callback body_;
  void* other_side_ = nullptr;  // The saved registers of whichever side is not running.
  Exceptions exceptions_;       // Likewise.
  bool returned_ = false;
  Backtrace* backtrace_ = nullptr;  // Set while the fiber is entered only for that.
  Frame suspended_at_;
  Side inside_;
  Side outside_;
};

}  // namespace fanout::internal
