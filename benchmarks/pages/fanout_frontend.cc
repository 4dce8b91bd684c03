// The small profile page and the table from fanout, with default options.

#include <absl/flags/parse.h>

#include <iostream>
#include <vector>

#include "benchmarks/calls/bench.fanout.h"
#include "benchmarks/pages/common.h"
#include "fanout/client/service.h"
#include "fanout/proxy/task_group.h"
#include "fanout/web/server.h"

ABSL_FLAG(int, deferred, 0, "how many of the page's parts are deferred");
ABSL_FLAG(int, rows, 10'000, "rows of /table, each with two holes");

namespace bench {
namespace {

using fanout::Proxy;
using fanout::web::Page;

class Site {
 public:
  Site() {
    for (int i = 0; i < absl::GetFlag(FLAGS_rows); ++i) {
      rows_.push_back(
          {"Customer number " + std::to_string(i), "Said: \"fish & chips\" twice, and left a tip"});
    }
  }

  void profile(const fanout::web::Request& request, Page& page) const {
    std::vector<Proxy<Reply>> replies;
    replies.reserve(calls_);
    for (unsigned id = 1; id <= calls_; ++id) {
      replies.push_back(service_.async(bench_rpc::get, id, request_payload()));
    }
    const auto write_section = [&](Page& part, unsigned id) {
      const Reply& reply = replies[id - 1];
      if (reply.id() != id) throw std::runtime_error("wrong reply");
      part.html("<section><h2>Part {}</h2><p>{}</p></section>", id, reply.payload());
    };

    if (!stream_) page.hold();
    page.unsafe_raw(shell_);
    page.html("<h1>{}</h1>", request.param("name"));
    fanout::TaskGroup parts;
    for (unsigned id = 1; id <= calls_; ++id) {
      if (id <= deferred_) {
        parts.add(page.defer({.placeholder = "<p>Loading</p>"},
                             [&, id](Page& part) { write_section(part, id); }));
      } else {
        write_section(page, id);
      }
    }
    page.html("</main>");
  }

  void table(Page& page) const {
    page.html("<table>");
    for (const auto& [name, note] : rows_) page.html("<tr><td>{}</td><td>{}</td></tr>", name, note);
    page.html("</table>");
  }

 private:
  fanout::Service service_{absl::GetFlag(FLAGS_backends).at(0), {.security = fanout::Plaintext{}}};
  std::string shell_ = read_file(absl::GetFlag(FLAGS_shell));
  unsigned calls_ = absl::GetFlag(FLAGS_calls);
  unsigned deferred_ = absl::GetFlag(FLAGS_deferred);
  bool stream_ = absl::GetFlag(FLAGS_stream);
  std::vector<std::pair<std::string, std::string>> rows_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using fanout::web::Page;
  using fanout::web::Request;
  absl::ParseCommandLine(argc, argv);
  const bench::Site site;
  fanout::web::Server server({.port = 0});
  server.get("/users/{name}",
             [&](const Request& request, Page& page) { site.profile(request, page); });
  server.get("/table", [&](const Request& /*request*/, Page& page) { site.table(page); });
  std::cout << "listening on 127.0.0.1:" << server.port() << '\n' << std::flush;
  server.run();
}
