// The profile site, with its spans going to the OpenTelemetry SDK. This exporter prints them; an
// OTLP exporter takes its place in the same way.

#include <fanout/web/server.h>
#include <opentelemetry/exporters/ostream/span_exporter_factory.h>
#include <opentelemetry/sdk/trace/batch_span_processor_factory.h>
#include <opentelemetry/sdk/trace/batch_span_processor_options.h>

#include <iostream>

#include "examples/opentelemetry/observer.h"
#include "examples/profile/flags.h"
#include "examples/profile/site.h"

int main(int argc, char** argv) try {
  const demo::Flags flags = demo::parse_flags(argc, argv);
  const fanout::Service service(flags.backend, {.security = fanout::Plaintext{}});
  fanout::web::Server server({.port = flags.port});
  demo::add_routes(server, service);

  auto processor = opentelemetry::sdk::trace::BatchSpanProcessorFactory::Create(
      opentelemetry::exporter::trace::OStreamSpanExporterFactory::Create(), {});
  auto observer = std::make_shared<demo::OpenTelemetryObserver>("profile", std::move(processor));
  server.trace(observer, fanout::web::sample(0.01));

  demo::announce(server.port());
  server.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
