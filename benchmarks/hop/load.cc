// Keeps --pages requests in flight at a mid-tier for --seconds, checks each reply, and prints how
// many there were.

#include <chrono>
#include <cstdint>
#include <iostream>
#include <vector>

#include "benchmarks/calls/bench.fanout.h"
#include "benchmarks/calls/workload.h"
#include "fanout/client/service.h"
#include "fanout/loop/loop.h"
#include "fanout/proxy/task_group.h"

int main(int argc, char** argv) {
  const auto workload = bench::Workload::from_command_line(argc, argv);
  // Each has a connection of its own, also where a target is named twice.
  std::vector<fanout::Service> callers;
  for (const std::string& target : workload.targets) {
    callers.emplace_back(target, fanout::ServiceOptions{.security = fanout::Plaintext{},
                                                        .calls = {.timeout = bench::kDeadline}});
  }
  std::uint32_t requests = 0;
  fanout::Loop().run([&] {
    const auto end = fanout::now() + std::chrono::duration<double>(workload.seconds);
    fanout::TaskGroup lanes;
    for (int lane = 0; lane < workload.pages; ++lane) {
      lanes.async([&, &caller = callers[lane % callers.size()]] {
        for (bench::Request request = workload.request(); fanout::now() < end;) {
          request.set_id(++requests);
          const auto reply = caller.async(bench::bench_rpc::get, request);
          workload.check(*reply, request.id());
        }
      });
    }
    lanes.wait();
  });
  std::cout << requests << '\n';
}
