// The shop's front end. Run it from the root of the repository; it serves until SIGTERM or SIGINT.

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <fanout/web/server.h>
#include <fanout/web/trace_log.h>

#include <iostream>
#include <memory>

#include "examples/shop/site.h"

ABSL_FLAG(std::string, backend, "127.0.0.1:5000", "address of examples/shop/backend");
ABSL_FLAG(std::string, marketing, "", "address of another, for ads and recommendations");
ABSL_FLAG(int, port, 8080, "port on 127.0.0.1; 0 picks a free one");
ABSL_FLAG(bool, debug, false, "trace every request, and show the traces at /debug/traces");
ABSL_FLAG(unsigned, threads, 1, "event loops; 0 is one for each core");

int main(int argc, char** argv) try {
  absl::ParseCommandLine(argc, argv);
  const auto connect = [](const std::string& address) {
    return fanout::Service(address, {.security = fanout::Plaintext{}});
  };
  const fanout::Service core = connect(absl::GetFlag(FLAGS_backend));
  const std::string other = absl::GetFlag(FLAGS_marketing);
  const fanout::Service marketing = other.empty() ? core : connect(other);
  const shop::Backends backends{core, core, core, core, core, core, core, marketing, marketing};

  fanout::web::Server server(
      {.port = absl::GetFlag(FLAGS_port), .threads = absl::GetFlag(FLAGS_threads)});
  shop::add_browsing(server, backends);
  shop::add_buying(server, backends);
  if (absl::GetFlag(FLAGS_debug)) {
    const auto traces = std::make_shared<fanout::web::TraceLog>();
    server.trace(traces);
    fanout::web::serve_traces(server, traces);
  }
  std::cout << "The shop is open at http://127.0.0.1:" << server.port() << '\n' << std::flush;
  server.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
