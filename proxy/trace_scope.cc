#include "fanout/proxy/trace_scope.h"

#include <exception>
#include <utility>

#include "fanout/proxy/internal/recorder.h"
#include "fanout/proxy/internal/traceparent.h"

namespace fanout {

TraceScope::TraceScope(TraceOptions options, std::source_location place)
    : recorder_(std::make_shared<internal::Recorder>(
          options.name, place, internal::parse_traceparent(options.traceparent),
          std::move(options.observers))),
      exceptions_at_start_(std::uncaught_exceptions()) {
  Metadata headers = internal::trace_headers(options.traceparent, options.tracestate);
  if (!headers.empty()) scope_.emplace(ScopeOptions{.metadata = std::move(headers)});
  outer_ = std::exchange(internal::current_context().span, {recorder_});
}

TraceScope::~TraceScope() {
  internal::current_context().span = std::move(outer_);
  const bool unwinding = std::uncaught_exceptions() > exceptions_at_start_;
  recorder_->end(0, unwinding ? absl::StatusCode::kUnknown : absl::StatusCode::kOk);
}

Trace TraceScope::snapshot() const { return recorder_->snapshot(); }

}  // namespace fanout
