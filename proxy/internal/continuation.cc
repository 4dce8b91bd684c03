#include "fanout/proxy/internal/continuation.h"

#include <absl/strings/str_cat.h>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/shared_loop.h"
#include "fanout/loop/internal/text.h"
#include "fanout/proxy/internal/traced_wait.h"

namespace fanout::internal {
namespace {

class Timeout final : public Operation {
 public:
  Timeout(Handle source, Duration limit, const std::source_location& origin)
      : Operation(nearest_loop(), origin), limit_(limit), deadline_(after(now(), limit)) {
    input_.source = std::move(source);
  }

  // The timer ends any cycle that this is part of.
  void list_blockers(std::vector<State*>& /*blockers*/) const override {}

 private:
  void start() override {
    loop().set_timer(timer_, deadline_);
    watch({&input_, 1});
  }

  void input_settled(std::size_t /*index*/) override { settle_as(std::move(input_.source)); }
  void clean_up() override { timer_.cancel(); }

  void expire() {
    if (span()) record_input(span(), *input_.source, /*was_pending=*/true);
    if (input_.source->ready()) return settle_as(input_.source);
    const auto message = absl::StrCat("what was started at ", to_string(input_.source->origin()),
                                      " gave no result within ", to_string(limit_));
    fail(Failure::of(Error(absl::DeadlineExceededError(message), {}, /*maybe_executed=*/true),
                     origin()));
  }

  Input input_;
  const Duration limit_;
  const TimePoint deadline_;
  Timer timer_{Callback::to<&Timeout::expire>(this)};
};

}  // namespace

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
  context.span = span();
  const PlainHandler handler(loop(), context);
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

Handle with_timeout(Handle source, Duration limit, const std::source_location& origin) {
  return (new Timeout(std::move(source), limit, origin))->launch();
}

}  // namespace fanout::internal
