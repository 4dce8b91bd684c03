#include "examples/opentelemetry/observer.h"

#include <opentelemetry/common/key_value_iterable_view.h>
#include <opentelemetry/sdk/trace/recordable.h>
#include <opentelemetry/trace/span_context.h>

#include <array>
#include <map>
#include <utility>
#include <vector>

namespace demo {
namespace {

namespace otel = opentelemetry;
using fanout::Trace;
using otel::sdk::trace::Recordable;
using Kind = Trace::Span::Kind;
using Attributes = std::map<std::string, otel::common::AttributeValue>;

otel::trace::SpanId span_id(std::uint64_t id) {
  std::array<std::uint8_t, 8> bytes{};
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, id >>= 8U) *byte = id & 0xffU;
  return otel::trace::SpanId({bytes.data(), bytes.size()});
}

otel::common::SystemTimestamp timestamp(const Trace& trace, fanout::TimePoint time) {
  return trace.began + (time - trace.root().start);
}

// Proxies of `then` and the like are left out, so their children go to the nearest other span.
std::uint64_t parent_id(const Trace& trace, const Trace::Span& span) {
  if (span.kind == Kind::kRoot) return trace.caller_id;
  Trace::Index parent = span.parent;
  while (trace.spans[parent].kind == Kind::kProxy) parent = trace.spans[parent].parent;
  return trace.span_id(parent);
}

void describe(Recordable& out, const Trace& trace, Trace::Index index) {
  using otel::trace::SpanKind;
  const Trace::Span& span = trace.spans[index];
  out.SetIdentity(
      {otel::trace::TraceId({trace.id.data(), trace.id.size()}), span_id(trace.span_id(index)),
       otel::trace::TraceFlags(otel::trace::TraceFlags::kIsSampled), /*is_remote=*/false},
      span_id(parent_id(trace, span)));
  out.SetName(span.name.empty() ? "task" : span.name);
  out.SetStartTime(timestamp(trace, span.start));
  out.SetDuration(span.end - span.start);
  if (span.status != absl::StatusCode::kOk) {
    out.SetStatus(otel::trace::StatusCode::kError, absl::StatusCodeToString(span.status));
  }
  if (span.kind == Kind::kRoot) {
    out.SetSpanKind(SpanKind::kServer);
    out.SetAttribute("http.response.status_code", trace.http_status);
    return;
  }
  out.SetSpanKind(span.is_call() ? SpanKind::kClient : SpanKind::kInternal);
  out.SetAttribute("code.file.path", span.place.file_name());
  out.SetAttribute("code.line.number", span.place.line());
}

void add_event(Recordable& out, const char* name, otel::common::SystemTimestamp time,
               const Attributes& attributes) {
  out.AddEvent(name, time, otel::common::KeyValueIterableView<Attributes>(attributes));
}

}  // namespace

OpenTelemetryObserver::OpenTelemetryObserver(
    const std::string& service_name, std::unique_ptr<otel::sdk::trace::SpanProcessor> processor)
    : resource_(otel::sdk::resource::Resource::Create({{"service.name", service_name}})),
      library_(otel::sdk::instrumentationscope::InstrumentationScope::Create("fanout")),
      processor_(std::move(processor)) {}

OpenTelemetryObserver::~OpenTelemetryObserver() { processor_->Shutdown(); }

void OpenTelemetryObserver::trace_ended(const std::shared_ptr<const Trace>& trace) {
  std::vector<std::unique_ptr<Recordable>> spans(trace->spans.size());
  for (Trace::Index i = 0; i < spans.size(); ++i) {
    if (trace->spans[i].kind == Kind::kProxy) continue;
    spans[i] = processor_->MakeRecordable();
    spans[i]->SetResource(resource_);
    spans[i]->SetInstrumentationScope(*library_);
    describe(*spans[i], *trace, i);
  }
  for (const Trace::Attempt& attempt : trace->attempts) {
    add_event(*spans[attempt.call], "attempt", timestamp(*trace, attempt.start),
              {{"peer", attempt.peer.c_str()}, {"status", static_cast<int>(attempt.status)}});
  }
  for (const Trace::Wait& wait : trace->waits) {
    if (!spans[wait.awaited] || !trace->spans[wait.waiter].is_coroutine()) continue;
    add_event(*spans[wait.awaited], "waited for", timestamp(*trace, wait.start),
              {{"seconds", std::chrono::duration<double>(wait.end - wait.start).count()}});
  }
  for (auto& span : spans) {
    if (span) processor_->OnEnd(std::move(span));
  }
}

}  // namespace demo
