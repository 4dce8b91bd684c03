// The workload as a user of fanout would write it, with default options.

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "benchmarks/calls/meter.h"
#include "benchmarks/http/item.h"
#include "fanout/client/http_service.h"
#include "fanout/loop/loop.h"
#include "fanout/proxy/task_group.h"

namespace bench {
namespace {

void fetch_pages(const Workload& workload, const fanout::HttpService& service, Lane& lane) {
  std::vector<std::pair<std::uint32_t, fanout::Proxy<Item>>> calls;
  while (lane.next_page()) {
    for (int i = 0; i < workload.calls; ++i) {
      const std::uint32_t id = lane.next_id();
      calls.emplace_back(id, service.get<Item>("/items/{}", id));
    }
    for (const auto& [id, item] : calls) check_item(*item, id);
    calls.clear();
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const auto workload = bench::Workload::from_command_line(argc, argv);
  fanout::ServiceOptions options;
  if (workload.tls()) {
    options.security = fanout::Tls{.roots_file = workload.certificates + "/ca.pem"};
  }
  const fanout::HttpService service(bench::url_of(workload), options);
  fanout::Loop loop;
  bench::measure(workload, [&](std::span<bench::Lane> lanes) {
    loop.run([&] {
      fanout::TaskGroup pages;
      for (auto& lane : lanes) pages.async([&] { bench::fetch_pages(workload, service, lane); });
      pages.wait();
    });
  });
}
