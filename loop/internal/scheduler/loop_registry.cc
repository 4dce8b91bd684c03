#include "fanout/loop/internal/scheduler/loop_registry.h"

#include <absl/strings/str_cat.h>

#include <cstdlib>
#include <mutex>
#include <utility>

#include "fanout/loop/internal/fork.h"
#include "fanout/loop/internal/log/stderr_log.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/log.h"

// Where tools/fanout-gdb.py finds the list, in a program with no debug information too.
extern "C" {
[[gnu::used]] const void* fanout_loops_for_debugger = nullptr;
}

namespace fanout::internal {
namespace {

// The shared loop has finished its writes by now. Any other loop is cut off where it stands.
void report_lost_writes() {
  std::size_t lost = 0;
  for (const auto& loop : LoopRegistration::all_loops()) lost += loop->pending_writes().count();
  if (lost == 0) return;
  report(Diagnostic::Kind::kUnreadFailure,
         absl::StrCat("the process exits with ", lost,
                      " unfinished call(s) with side effects or message(s) to actors, which may "
                      "be lost; return from Loop::run before calling exit"));
  flush_stderr_log();
}

struct LiveLoops {
  LiveLoops() {
    fanout_loops_for_debugger = &loops;
    [[maybe_unused]] static const int registered =
        std::atexit(report_lost_writes) + std::at_quick_exit(report_lost_writes);
  }

  std::mutex mutex;
  List<LoopRegistration> loops;
};

constinit PerProcess<LiveLoops> registry;

}  // namespace

LoopRegistration::LoopRegistration(Scheduler& loop, const List<Coroutine>& coroutines)
    : coroutines_(&coroutines), loop_(loop) {
  const std::lock_guard lock(registry.get().mutex);
  registry.get().loops.push_back(*this);
}

LoopRegistration::~LoopRegistration() {
  const std::lock_guard lock(registry.get().mutex);
  unlink();
}

std::vector<std::shared_ptr<Scheduler>> LoopRegistration::all_loops() {
  std::vector<std::shared_ptr<Scheduler>> all;
  const std::lock_guard lock(registry.get().mutex);
  const List<LoopRegistration>& loops = registry.get().loops;
  for (const LoopRegistration* each = loops.front(); each != nullptr; each = loops.next(*each)) {
    all.push_back(each->loop_.shared_from_this());
  }
  return all;
}

}  // namespace fanout::internal
