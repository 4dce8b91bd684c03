// A front end that uses much of the library, for `run` to watch. The workload's flags describe the
// replicas that give small replies. A call may fail, but a wrong reply ends the process.

#include <absl/flags/flag.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>
#include <malloc.h>

#include <iostream>
#include <vector>

#include "benchmarks/calls/bench.fanout.h"
#include "benchmarks/calls/workload.h"
#include "fanout/client/service.h"
#include "fanout/proxy/task_group.h"
#include "fanout/web/server.h"

ABSL_FLAG(std::string, large_target, "", "a plaintext server of large replies");
ABSL_FLAG(int, large_bytes, 0, "payload of those replies, and of the requests for them");

namespace bench {
namespace {

using namespace std::chrono_literals;
using fanout::web::Page;

class Site {
 public:
  explicit Site(const Workload& small)
      : small_work_(small),
        large_work_(small),
        small_("ipv4:" + absl::StrJoin(small.targets, ","),
               {.security = fanout::Tls{.roots_file = small.certificates + "/ca.pem",
                                        .server_name = "localhost"}}),
        large_(absl::GetFlag(FLAGS_large_target), {.security = fanout::Plaintext{}}) {
    large_work_.request_bytes = large_work_.reply_bytes = absl::GetFlag(FLAGS_large_bytes);
  }

  void parts(Page& page) {
    page.html("<h1>Parts</h1>");
    fanout::TaskGroup parts;
    for (int i = 0; i < 4; ++i) {
      parts.add(page.defer({.placeholder = "<p>Loading</p>"}, [this](Page& part) {
        part.html("<p>{}</p>", get(small_, small_work_));
      }));
    }
    const fanout::Service hedged = small_.with({.hedge = fanout::HedgePolicy{.delay = 200us}});
    page.html("<p>{}</p>", get(hedged, small_work_));
  }

  void large(Page& page) { page.html("<p>{}</p>", get(large_, large_work_)); }

  // Deadlines that pass at any stage of a large call.
  void hurried(Page& page) {
    page.html("<p>{}</p>", get(large_.with({.timeout = 50us * (last_id_ % 100)}), large_work_));
  }

  // Every other stream is left half read.
  void stream(Page& page) {
    const Request request = next_request(small_work_);
    int wanted = small_work_.messages / static_cast<int>(1 + (request.id() % 2));
    try {
      for (const Reply& reply : small_.stream(bench_rpc::watch, request)) {
        small_work_.check(reply, request.id());
        page.html("<p>{}</p>", reply.payload());
        if (--wanted == 0) break;
      }
      ++succeeded_;
    } catch (const fanout::Error&) {
      ++failed_;
    }
  }

  void burst(Page& /*page*/) {
    fanout::TaskGroup calls;
    for (int i = 0; i < 5'000; ++i) calls.async([this] { get(small_, small_work_); });
    for (int i = 0; i < 50; ++i) calls.async([this] { get(large_, large_work_); });
    calls.wait();
  }

  // What the library has freed is malloc's to keep or return, so malloc is told to return it.
  void figures(Page& page) const {
    malloc_trim(0);
    const auto heap = mallinfo2();
    page.body("application/json",
              absl::StrFormat(R"({"heap_kb": %d, "succeeded": %d, "failed": %d})",
                              (heap.uordblks + heap.hblkhd) / 1024, succeeded_, failed_));
  }

 private:
  Request next_request(const Workload& work) {
    Request request = work.request();
    request.set_id(++last_id_);
    return request;
  }

  std::string get(const fanout::Service& service, const Workload& work) {
    const Request request = next_request(work);
    const fanout::Proxy<Reply> reply = service.async(bench_rpc::get, request);
    ++(reply.ok() ? succeeded_ : failed_);
    if (!reply.ok()) return reply.status().ToString();
    work.check(*reply, request.id());
    return reply->payload().substr(0, 1000);
  }

  Workload small_work_;
  Workload large_work_;
  fanout::Service small_;
  fanout::Service large_;
  std::uint32_t last_id_ = 0;
  std::size_t succeeded_ = 0;
  std::size_t failed_ = 0;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  using bench::Site;
  Site site(bench::Workload::from_command_line(argc, argv));
  fanout::web::Server server({.port = 0, .loop = {.stall_warning = std::chrono::seconds(10)}});
  const auto route = [&](const char* path, auto handler) {
    server.get(path, [&site, handler](const fanout::web::Request& /*request*/,
                                      fanout::web::Page& page) { (site.*handler)(page); });
  };
  route("/parts", &Site::parts);
  route("/large", &Site::large);
  route("/hurried", &Site::hurried);
  route("/stream", &Site::stream);
  route("/burst", &Site::burst);
  route("/figures", &Site::figures);
  std::cout << "listening on 127.0.0.1:" << server.port() << '\n' << std::flush;
  server.run();
}
