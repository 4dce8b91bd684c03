#include "fanout/loop/internal/routine.h"

#include <absl/strings/str_cat.h>

#include <exception>

#include "fanout/loop/error.h"
#include "fanout/loop/internal/coroutine.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/log.h"

namespace fanout::internal {
namespace {

// What became of a routine that somebody waits for.
struct Ending {
  bool ended = false;
  std::exception_ptr exception;
};

// A job that starts a routine as a coroutine, and deletes itself when that has ended.
class Launch {
 public:
  Launch(Scheduler& scheduler, std::unique_ptr<Routine> routine, Context context,
         const std::source_location& place, Ending* ending, Coroutine::Role role)
      : scheduler_(scheduler),
        routine_(std::move(routine)),
        context_(std::move(context)),
        place_(place),
        ending_(ending),
        role_(role) {}

  Hook& job() { return job_; }

 private:
  void start() {
    try {
      Coroutine::start(scheduler_, Callback::to<&Launch::run>(this), std::move(context_), place_,
                       role_);
    } catch (...) {
      note_exception();
      end();
    }
  }

  void run() {
    try {
      routine_->run();
    } catch (...) {
      note_exception();
    }
    end();
  }

  bool is_told_to_stop() const {
    return scheduler_.closing() ||
           (role_ == Coroutine::Role::kBackground && scheduler_.background_scope()->cancelled());
  }

  void note_exception() {
    if (ending_ != nullptr) {
      ending_->exception = std::current_exception();
    } else if (const Error error = current_error();
               !is_told_to_stop() || !absl::IsCancelled(error.status())) {
      report(Diagnostic::Kind::kUnreadFailure,
             absl::StrCat("a spawned coroutine failed: ", error.what()), place_);
    }
  }

  void end() {
    routine_.reset();
    if (ending_ != nullptr) ending_->ended = true;
    delete this;
  }

  Scheduler& scheduler_;
  std::unique_ptr<Routine> routine_;
  Context context_;
  const std::source_location place_;
  Ending* const ending_;  // Null if detached.
  const Coroutine::Role role_;
  Hook job_{Callback::to<&Launch::start>(this)};
};

void launch_detached(Scheduler& scheduler, std::unique_ptr<Routine> routine, Context context,
                     const std::source_location& place, Coroutine::Role role) {
  auto* launch =
      new Launch(scheduler, std::move(routine), std::move(context), place, nullptr, role);
  if (scheduler.schedule(launch->job())) return;
  delete launch;
  report(Diagnostic::Kind::kWarning,
         scheduler.inherited() ? absl::StrCat("a coroutine was not spawned: ", kInheritedLoop)
                               : "a coroutine was spawned after its loop had closed",
         place);
}

}  // namespace

void spawn_on(Scheduler& scheduler, std::unique_ptr<Routine> routine,
              const std::source_location& place) {
  spawn_in(scheduler, std::move(routine), current_context().detached(), place);
}

void spawn_in(Scheduler& scheduler, std::unique_ptr<Routine> routine, Context context,
              const std::source_location& place) {
  launch_detached(scheduler, std::move(routine), std::move(context), place,
                  Coroutine::Role::kForeground);
}

void spawn_background_on(Scheduler& scheduler, std::unique_ptr<Routine> routine,
                         const std::source_location& place) {
  Context context = current_context().detached();
  context.scope = ScopeState::make(scheduler.background_scope(), kNever, context.metadata());
  launch_detached(scheduler, std::move(routine), std::move(context), place,
                  Coroutine::Role::kBackground);
}

void run_on(Scheduler& scheduler, std::unique_ptr<Routine> routine,
            const std::source_location& place) {
  Context context = current_context().child();
  const std::shared_ptr<ScopeState> scope = context.scope;
  const Scheduler::Driver driver(scheduler);
  Ending ending;
  auto* launch = new Launch(scheduler, std::move(routine), std::move(context), place, &ending,
                            Coroutine::Role::kForeground);
  (void)scheduler.schedule(launch->job());

  // A user's own Asio handler may throw. The routine uses its caller's stack, so it must end first.
  std::exception_ptr from_handler;
  while (!ending.ended || !scheduler.pending_writes().none()) {
    try {
      driver.run_one_for_user();
    } catch (...) {
      if (scheduler.inherited()) throw;
      if (!from_handler) from_handler = std::current_exception();
      scope->cancel();
    }
  }
  if (from_handler) std::rethrow_exception(from_handler);
  if (ending.exception) std::rethrow_exception(ending.exception);
}

}  // namespace fanout::internal
