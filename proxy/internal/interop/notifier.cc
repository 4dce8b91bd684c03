#include "fanout/proxy/internal/interop/notifier.h"

#include <optional>
#include <utility>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/shared_loop.h"
#include "fanout/loop/log.h"
#include "fanout/proxy/promise.h"

namespace fanout::internal {

Notifier::Notifier(Handle source) : Operation(nearest_loop(), {}), context_(current_context()) {
  (void)*source;  // An empty proxy throws here, to the caller.
  input_.source = std::move(source);
}

void Notifier::input_settled(std::size_t /*index*/) { finish(std::move(input_.source)); }

void Notifier::stop(Stop reason) {
  if (reason == Stop::kAbandoned) return;
  if (input_.source->ready()) return finish(input_.source);
  const Promise<void> stand_in;
  stand_in.proxy().cancel();
  finish(Access::handle(stand_in.proxy()));
}

void Notifier::refuse(const Error& cause) { finish(Access::handle(failed<void>(cause.status()))); }

void Notifier::finish(Handle settled) {
  const Reference keep(*this);
  succeed(nullptr);
  Context context = std::move(context_);
  // A loop that has closed refuses the notifier on the launching thread, which is not its own.
  std::optional<PlainHandler> handler;
  if (Scheduler::current() == &loop()) handler.emplace(loop(), context);
  try {
    complete_with(std::move(settled));
  } catch (...) {
    report_current_exception("code that waited for a proxy");
  }
}

}  // namespace fanout::internal
