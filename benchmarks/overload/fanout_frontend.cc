// The overload benchmark's pages from fanout, with default options.

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>

#include <chrono>
#include <cstdint>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "benchmarks/calls/bench.fanout.h"
#include "fanout/client/service.h"
#include "fanout/loop/loop.h"
#include "fanout/web/server.h"

ABSL_FLAG(std::string, backend, "", "the responder's address");
ABSL_FLAG(unsigned, calls, 5, "calls that a page waits for before its work");
ABSL_FLAG(unsigned, wait_ms, 0, "how much longer it waits, as for a slow backend");
ABSL_FLAG(unsigned, steps, 0, "how much work a page does");

namespace {

using fanout::web::Page;
using fanout::web::Request;

// Stands for rendering. Each step needs the one before, so that no compiler can shorten it.
std::uint64_t work(unsigned steps) {
  std::uint64_t state = 1;
  for (unsigned i = 0; i < steps; ++i) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
  }
  return state;
}

void write_page(const fanout::Service& service, Page& page) {
  std::vector<fanout::Proxy<bench::Reply>> replies;
  for (unsigned id = 1; id <= absl::GetFlag(FLAGS_calls); ++id) {
    replies.push_back(service.async(bench::bench_rpc::get, id, "q"));
  }
  for (unsigned id = 1; id <= replies.size(); ++id) {
    if (replies[id - 1]->id() != id) throw std::runtime_error("wrong reply");
  }
  if (const unsigned wait = absl::GetFlag(FLAGS_wait_ms); wait > 0) {
    fanout::sleep(std::chrono::milliseconds(wait));
  }
  page.html("<p>{}</p>", work(absl::GetFlag(FLAGS_steps)));
}

}  // namespace

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const fanout::Service service(absl::GetFlag(FLAGS_backend), {.security = fanout::Plaintext{}});
  fanout::web::Server server({.port = 0});
  server.get("/page", [&](const Request& /*request*/, Page& page) { write_page(service, page); });
  server.get("/cheap", [](const Request& /*request*/, Page& page) { page.html("<p>cheap</p>"); });
  server.get("/hung", [](const Request& /*request*/, Page& /*page*/) {
    fanout::sleep(std::chrono::seconds(10));
  });
  std::cout << "listening on 127.0.0.1:" << server.port() << '\n' << std::flush;
  server.run();
}
