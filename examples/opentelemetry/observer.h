#pragma once

#include <fanout/proxy/trace_scope.h>
#include <opentelemetry/sdk/instrumentationscope/instrumentation_scope.h>
#include <opentelemetry/sdk/resource/resource.h>
#include <opentelemetry/sdk/trace/processor.h>

#include <memory>
#include <string>

namespace demo {

// Hands fanout's spans to the OpenTelemetry SDK. They go straight to a processor and not through a
// Tracer, since they have their ids already: the backends have been told them.
class OpenTelemetryObserver final : public fanout::TraceObserver {
 public:
  // `processor` must not block, as a BatchSpanProcessor does not.
  OpenTelemetryObserver(const std::string& service_name,
                        std::unique_ptr<opentelemetry::sdk::trace::SpanProcessor> processor);
  ~OpenTelemetryObserver() override;

  void trace_ended(const std::shared_ptr<const fanout::Trace>& trace) override;

 private:
  const opentelemetry::sdk::resource::Resource resource_;
  const std::unique_ptr<opentelemetry::sdk::instrumentationscope::InstrumentationScope> library_;
  const std::unique_ptr<opentelemetry::sdk::trace::SpanProcessor> processor_;
};

}  // namespace demo
