// shard PORT TITLE...: stands in for one part of a search index, for gateway.cc to call.

#include <absl/strings/numbers.h>
#include <fanout/web/rpc.h>
#include <fanout/web/server.h>

#include <iostream>
#include <string>
#include <vector>

#include "search.fanout.h"

int main(int argc, char** argv) {
  int port = 0;
  if (argc < 3 || !absl::SimpleAtoi(argv[1], &port)) {
    std::cerr << "usage: shard PORT TITLE...\n";
    return 2;
  }
  const std::vector<std::string> titles(argv + 2, argv + argc);

  fanout::web::Server server({.port = port});
  serve_rpc(server, demo::shard_rpc::find, [&](const demo::Query& query) {
    demo::Results results;
    for (const std::string& title : titles) {
      if (title.find(query.text()) == std::string::npos) continue;
      demo::Hit& hit = *results.add_hits();
      hit.set_title(title);
      hit.set_score(1.0 / static_cast<double>(1 + title.size() - query.text().size()));
    }
    return results;
  });
  std::cout << "listening on 127.0.0.1:" << server.port() << '\n' << std::flush;
  server.run();
}
