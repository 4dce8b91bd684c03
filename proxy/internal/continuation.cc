#include "fanout/proxy/internal/continuation.h"

#include <absl/cleanup/cleanup.h>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/shared_loop.h"
#include "fanout/proxy/internal/cancellation.h"

namespace fanout::internal {
namespace {

thread_local bool making_a_value = false;

}  // namespace

bool ContinuationCore::is_making_a_value() { return making_a_value; }

ContinuationCore::ContinuationCore(Handle source, RunOn run_on, const std::source_location& origin)
    : Operation(nearest_loop(), origin), context_(current_context()), run_on_(run_on) {
  input_.source = std::move(source);
}

void ContinuationCore::input_settled(std::size_t /*index*/) {
  Handle source = std::move(input_.source);
  Context context = std::move(context_);
  const RunOn outcome = source->failure() ? RunOn::kFailure : RunOn::kSuccess;
  const std::optional<RunOn> run_on = std::exchange(run_on_, std::nullopt);
  if (run_on != outcome && run_on != RunOn::kEither) return settle_as(std::move(source));
  // A read that was cancelled with its reader has not failed, and so gets no fallback.
  if (run_on == RunOn::kFailure && was_cancelled_with(context.scope.get(), source->failure())) {
    return settle_as(std::move(source));
  }
  context.span = span();
  const PlainHandler handler(loop(), context);
  const absl::Cleanup restore = [outer = making_a_value] { making_a_value = outer; };
  making_a_value = run_on != RunOn::kEither;
  invoke(std::move(source));
}

void ContinuationCore::follow(Handle inner) {
  if (settling()) return;
  input_.source = std::move(inner);
  watch({&input_, 1});
}

void ContinuationCore::stop(Stop reason) {
  // Nobody holds the proxy of an on_settled callback.
  if (reason == Stop::kAbandoned && run_on_ == RunOn::kEither) return;
  Operation::stop(reason);
}

}  // namespace fanout::internal
