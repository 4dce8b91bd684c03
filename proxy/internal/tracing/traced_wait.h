#pragma once

#include <source_location>

#include "fanout/proxy/internal/state.h"

// How a trace learns who needed what. Results of another trace, or of none, are left out.
namespace fanout::internal {

// The caller has stood still for `awaited` until now. `wait` says since when, and where.
void record_wait(const State& awaited, Trace::Wait wait);

// The operation of `waiter` has got the result of `input`.
void record_input(const SpanRef& waiter, const State& input, bool was_pending);

// The caller settles `promise`, which was therefore held up by whatever held up the caller.
void record_settled_by_caller(const SpanRef& promise);

// Records a wait that lasts for as long as it lives.
class TracedWait {
 public:
  explicit TracedWait(const State& awaited, std::source_location place = {},
                      const void* code = nullptr)
      : awaited_(awaited), place_(place), code_(code), start_(awaited.span() ? now() : kNever) {}
  TracedWait(const TracedWait&) = delete;
  TracedWait& operator=(const TracedWait&) = delete;
  ~TracedWait() {
    if (start_ != kNever) record_wait(awaited_, {.start = start_, .place = place_, .code = code_});
  }

 private:
  const State& awaited_;
  const std::source_location place_;
  const void* const code_;
  const TimePoint start_;
};

}  // namespace fanout::internal
