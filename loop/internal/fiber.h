#pragma once

#include <cstddef>
#include <span>

#include "fanout/base/hook.h"

namespace fanout::internal {

// A function on a stack of its own, with its own C++ exception state. This is the one place where
// stacks are switched, and where sanitizers are told of it.
class Fiber {
 public:
  Fiber(std::span<std::byte> stack, Callback body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();  // Only once the body has returned.

  // Runs the body until it leaves or returns. True if it returned.
  bool enter();

  // Called by the body: goes back to the caller of enter(), until the next enter().
  void leave();

 private:
  struct Switch;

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
  Side inside_;
  Side outside_;
};

}  // namespace fanout::internal
