// The profile site in fanout's own server. It serves until SIGTERM or SIGINT.

#include <fanout/web/coroutines_page.h>
#include <fanout/web/health.h>
#include <fanout/web/metrics.h>
#include <fanout/web/server.h>
#include <fanout/web/trace_log.h>

#include <iostream>
#include <memory>
#include <tuple>

#include "examples/profile/flags.h"
#include "examples/profile/site.h"

int main(int argc, char** argv) try {
  const demo::Flags flags = demo::parse_flags(argc, argv);
  const fanout::Service service(flags.backend, {.security = fanout::Plaintext{}});
  fanout::web::Server server({.port = flags.port});
  demo::add_routes(server, service);

  // Visitors should not wait for a handshake. If the backend is down, the site starts all the same.
  server.on_start([=] { std::ignore = service.connect().status(); });
  fanout::web::serve_health(server);  // At /livez and /readyz.

  const auto traces = std::make_shared<fanout::web::TraceLog>();
  server.trace(traces);                       // Every request.
  fanout::web::serve_traces(server, traces);  // At /debug/traces.
  fanout::web::serve_coroutines(server);      // At /debug/coroutines.
  fanout::web::serve_metrics(server);         // At /metrics.

  demo::announce(server.port());
  server.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
