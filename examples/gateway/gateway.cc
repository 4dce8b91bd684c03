// gateway PORT SHARD...: a search mid-tier. Each SHARD is a target, such as 127.0.0.1:9001, or
// ipv4:127.0.0.1:9001,127.0.0.1:9002 for two replicas.
//
//   shard 9001 "green tea" "tea pot" &
//   shard 9002 "tea" "coffee" &
//   gateway 8080 127.0.0.1:9001 127.0.0.1:9002 &
//   grpcurl -plaintext -d '{"text": "tea"}' localhost:8080 demo.Search/Find
//   curl localhost:8080/demo.Search/Find -H 'Content-Type: application/json' -d '{"text": "tea"}'

#include <absl/strings/numbers.h>
#include <fanout/web/metrics.h>
#include <fanout/web/rpc.h>
#include <fanout/web/server.h>

#include <iostream>
#include <vector>

#include "examples/gateway/search.h"

int main(int argc, char** argv) {
  int port = 0;
  if (argc < 3 || !absl::SimpleAtoi(argv[1], &port)) {
    std::cerr << "usage: gateway PORT SHARD...\n";
    return 2;
  }
  std::vector<fanout::Service> shards;
  for (int i = 2; i < argc; ++i) shards.emplace_back(argv[i], gateway::shard_options());

  fanout::web::Server server({.port = port});
  gateway::serve_search(server, shards);
  serve_grpc_health(server);
  serve_reflection(server);
  serve_metrics(server);
  std::cout << "listening on 127.0.0.1:" << server.port() << '\n' << std::flush;
  server.run();
}
