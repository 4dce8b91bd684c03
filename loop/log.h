#pragma once

#include <cstdint>
#include <functional>
#include <source_location>
#include <string>
#include <string_view>

namespace fanout {

// Something wrong that no caller can be told of.
struct Diagnostic {
  enum class Kind : std::uint8_t {
    kUnreadFailure,  // A call, task or promise failed and nobody looked.
    kWaitCycle,      // Tasks wait for one another.
    kStalledLoop,    // A coroutine ran for long without suspending.
    kFailedRequest,  // A web request ended in an exception.
    kWarning,        // Anything else.
  };

  Kind kind;
  std::string message;         // One line, with control characters escaped.
  std::source_location place;  // Where the work was started; line() is 0 if that is not known.
};

using LogHook = std::function<void(const Diagnostic&)>;

// Sends every diagnostic of the process to `hook` and returns the hook that it replaces. The hook
// is called from any thread, perhaps from several at once, and may not wait on a proxy. If it
// throws, the diagnostic and the exception go to stderr.
//
// An empty hook restores the default. That prints to stderr without blocking a loop, and folds
// repeats into a count.
LogHook set_log_hook(LogHook hook);

namespace internal {

void report(Diagnostic::Kind kind, std::string_view message,
            const std::source_location& place = {}) noexcept;

// Warns that `thrower`, a function of the user's with no caller to tell, has thrown. Call it inside
// a catch block.
void report_current_exception(std::string_view thrower) noexcept;

}  // namespace internal
}  // namespace fanout
