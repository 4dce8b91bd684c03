// The benchmark's JSON endpoint, routes and static files from fanout, with default options.

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>

#include <array>
#include <iostream>
#include <stdexcept>
#include <string>

#include "benchmarks/calls/bench.fanout.h"
#include "fanout/client/service.h"
#include "fanout/web/json.h"
#include "fanout/web/server.h"

ABSL_FLAG(std::string, backend, "", "if set, the responder behind /merged");
ABSL_FLAG(std::string, folder, "", "if set, the files under /static");
ABSL_FLAG(int, routes, 0, "how many routes of the form /sections/N/items/{id} to add");

namespace bench {
namespace {

using fanout::web::Page;
using fanout::web::Request;

void send_merged(const fanout::Service& service, Page& page) {
  static const std::string kPayload(100, 'q');
  std::array<fanout::Proxy<Reply>, 5> replies;
  for (unsigned i = 0; i < replies.size(); ++i) {
    replies[i] = service.async(bench_rpc::get, i + 1, kPayload);
  }
  for (unsigned i = 0; i < replies.size(); ++i) {
    if (replies[i]->id() != i + 1) throw std::runtime_error("wrong reply");
  }
  const auto& [a, b, c, d, e] = replies;
  send_json(page, {{"a", a}, {"b", b}, {"c", c}, {"d", d}, {"e", e}});
}

void add_routes(fanout::web::Router& router) {
  if (const std::string backend = absl::GetFlag(FLAGS_backend); !backend.empty()) {
    const fanout::Service service(backend, {.security = fanout::Plaintext{}});
    router.get("/merged", [service](const Request&, Page& page) { send_merged(service, page); });
  }
  if (const std::string folder = absl::GetFlag(FLAGS_folder); !folder.empty()) {
    router.files("/static", folder);
  }
  for (int i = 0; i < absl::GetFlag(FLAGS_routes); ++i) {
    router.get("/sections/" + std::to_string(i) + "/items/{id}",
               [i](const Request& request, Page& page) {
                 page.html("<p>{} of {}</p>", request.param("id"), i);
               });
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  fanout::web::Server server({.port = 0});
  bench::add_routes(server);
  std::cout << "listening on 127.0.0.1:" << server.port() << '\n' << std::flush;
  server.run();
}
