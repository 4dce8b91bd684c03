#include "fanout/proxy/internal/tracing/traced_wait.h"

#include "fanout/proxy/internal/tracing/recorder.h"

namespace fanout::internal {
namespace {

bool share_trace(const SpanRef& a, const SpanRef& b) {
  return a && a.recorder == b.recorder && !a.detached;
}

}  // namespace

void record_wait(const State& awaited, Trace::Wait wait) {
  const SpanRef& waiter = current_context().span;
  if (!share_trace(waiter, awaited.span())) return;
  wait.waiter = waiter.index;
  wait.awaited = awaited.span().index;
  wait.end = now();
  waiter.recorder->add(wait, /*blocking=*/true);
}

void record_input(const SpanRef& waiter, const State& input, bool was_pending) {
  if (!share_trace(waiter, input.span())) return;
  const TimePoint time = now();
  waiter.recorder->add({waiter.index, input.span().index, time, time}, was_pending);
}

void record_settled_by_caller(const SpanRef& promise) {
  const SpanRef& caller = current_context().span;
  if (!share_trace(caller, promise)) return;
  promise.recorder->edit([&](Trace& trace) {
    const Trace::Index cause = trace.spans[caller.index].last_wait;
    Trace::Index& own = trace.spans[promise.index].last_wait;
    if (is_later(cause, own)) own = cause;
  });
}

}  // namespace fanout::internal
