#include "fanout/loop/log.h"

#include <memory>
#include <mutex>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/loop/error.h"
#include "fanout/loop/internal/log/stderr_log.h"

namespace fanout {
namespace {

struct HookSlot {
  std::mutex mutex;
  std::shared_ptr<const LogHook> hook;
};

// Never destroyed: failures are reported while the process exits, too.
HookSlot& slot() {
  static auto* const instance = new HookSlot;
  return *instance;
}

std::string describe_current_exception(std::string_view thrower) {
  return std::string(thrower) + " threw: " + internal::current_error().what();
}

}  // namespace

LogHook set_log_hook(LogHook hook) {
  auto other = hook ? std::make_shared<const LogHook>(std::move(hook)) : nullptr;
  const std::lock_guard lock(slot().mutex);
  slot().hook.swap(other);
  return other ? *other : LogHook();
}

void internal::report(Diagnostic::Kind kind, std::string_view message,
                      const std::source_location& place) noexcept {
  std::unique_lock lock(slot().mutex);
  const std::shared_ptr<const LogHook> hook = slot().hook;
  lock.unlock();
  const Diagnostic diagnostic{kind, printable(message), place};
  if (!hook) return log_to_stderr(diagnostic);
  try {
    (*hook)(diagnostic);
  } catch (...) {
    log_to_stderr(diagnostic);
    log_to_stderr({Diagnostic::Kind::kWarning, describe_current_exception("the log hook"), {}});
  }
}

void internal::report_current_exception(std::string_view thrower) noexcept {
  report(Diagnostic::Kind::kWarning, describe_current_exception(thrower));
}

}  // namespace fanout
