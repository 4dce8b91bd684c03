// The mid-tier as a user of fanout would write it, with default options and metrics on.

#include <absl/flags/flag.h>

#include <iostream>
#include <vector>

#include "benchmarks/calls/bench.fanout.h"
#include "benchmarks/calls/workload.h"
#include "fanout/client/service.h"
#include "fanout/web/cross_origin.h"
#include "fanout/web/metrics.h"
#include "fanout/web/rpc.h"
#include "fanout/web/server.h"

ABSL_FLAG(bool, middleware, false, "run each request inside cors()");

int main(int argc, char** argv) {
  const auto workload = bench::Workload::from_command_line(argc, argv);
  const fanout::Service backend(workload.targets.at(0), {.security = fanout::Plaintext{}});

  fanout::web::Server server({.port = 0});
  serve_metrics(server);
  if (absl::GetFlag(FLAGS_middleware)) {
    server.use(fanout::web::cors({.origins = {"https://app.example"}}));
  }
  serve_rpc(server, bench::bench_rpc::get, [&](const bench::Request& request) {
    std::vector<fanout::Proxy<bench::Reply>> replies(workload.calls);
    for (auto& reply : replies) reply = backend.async(bench::bench_rpc::get, request);
    for (const auto& reply : replies) workload.check(*reply, request.id());
    return replies.front();
  });
  std::cout << "listening on 127.0.0.1:" << server.port() << '\n' << std::flush;
  server.run();
}
