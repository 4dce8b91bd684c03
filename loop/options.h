#pragma once

#include <cstddef>

#include "fanout/loop/clock.h"

namespace fanout {

struct LoopOptions {
  // The size of each coroutine's stack, at least 32 KiB. Only the pages that are used take memory.
  std::size_t stack_bytes = std::size_t{256} * 1024;

  // For tests: the clock stands still while anything can run, then jumps to the next timer.
  bool virtual_time = false;

  // A coroutine that runs this long without suspending is reported to the log hook.
  Duration stall_warning = std::chrono::milliseconds(100);

  // Calls run on the process's shared loop and use its connections. For short-lived loops, such as
  // one for each request in a thread-per-request server.
  bool shared_connections = false;
};

}  // namespace fanout
