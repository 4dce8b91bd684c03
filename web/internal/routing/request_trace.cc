#include "fanout/web/internal/routing/request_trace.h"

#include <absl/strings/str_cat.h>

#include <string>
#include <utility>
#include <vector>

#include "fanout/loop/error.h"
#include "fanout/loop/log.h"
#include "fanout/proxy/internal/tracing/recorder.h"
#include "fanout/web/internal/header_value.h"

namespace fanout::web::internal {
namespace {

bool is_wanted(const Request& request, const Subscription& subscription) {
  try {
    return !subscription.wants || subscription.wants(request);
  } catch (...) {
    fanout::internal::report(
        Diagnostic::Kind::kWarning,
        absl::StrCat("a Sampler threw: ", fanout::internal::current_error().what()));
    return false;
  }
}

}  // namespace

RequestTrace::RequestTrace(const Request& request, std::string_view route,
                           std::span<const Subscription> subscriptions) {
  std::vector<std::shared_ptr<TraceObserver>> observers;
  for (const Subscription& subscription : subscriptions) {
    if (is_wanted(request, subscription)) observers.push_back(subscription.observer);
  }
  const std::string_view parent = request.header("traceparent");
  if (observers.empty() && parent.empty()) return;

  std::string state;
  for (const std::string_view member : list_of(request.headers(), "tracestate")) {
    state.append(state.empty() ? "" : ",").append(member);
  }
  if (observers.empty()) {
    passed_through_.emplace(
        ScopeOptions{.metadata = fanout::internal::trace_headers(parent, state)});
    return;
  }
  TraceOptions options{.name = route, .traceparent = parent};
  options.tracestate = state;
  options.observers = std::move(observers);
  trace_.emplace(std::move(options), std::source_location());
}

void RequestTrace::set_outcome(int http_status, absl::StatusCode failure) const {
  if (!trace_) return;
  fanout::internal::current_context().span.recorder->edit([&](Trace& trace) {
    trace.http_status = http_status;
    trace.spans.front().status = failure;
  });
}

}  // namespace fanout::web::internal
