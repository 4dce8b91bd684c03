#include "fanout/loop/log.h"

#include <absl/strings/str_cat.h>

#include <cstdio>
#include <memory>
#include <mutex>
#include <utility>

#include "fanout/base/text.h"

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

void print(const Diagnostic& diagnostic) {
  const std::string place =
      diagnostic.place.line() == 0 ? "" : internal::to_string(diagnostic.place) + ": ";
  (void)std::fputs(absl::StrCat("fanout: ", place, diagnostic.message, "\n").c_str(), stderr);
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
  hook ? (*hook)(diagnostic) : print(diagnostic);
}

}  // namespace fanout
