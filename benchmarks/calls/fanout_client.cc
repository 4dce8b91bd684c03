// The workload as a user of fanout would write it, with default options.

#include <absl/flags/flag.h>
#include <absl/strings/str_cat.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <thread>
#include <vector>

#include "benchmarks/calls/bench.fanout.h"
#include "benchmarks/calls/grpc_channel.h"
#include "benchmarks/calls/meter.h"
#include "fanout/client/grpc.h"
#include "fanout/client/scatter.h"
#include "fanout/client/service.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/metrics.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/task_group.h"
#include "fanout/web/trace_log.h"

ABSL_FLAG(bool, grpc_channel, false, "go through grpc_service(channel)");
ABSL_FLAG(bool, extras, false, "each call has a timeout, its page's request id and an interceptor");
ABSL_FLAG(bool, gather, false, "read each page's calls through gather()");
ABSL_FLAG(int, loops, 1, "loops, each on its own thread and with its share of the pages");
ABSL_FLAG(std::string, observe, "", "metrics, or trace every page: for a log, or for export");

namespace bench {
namespace {

// Stands for an exporter, so that each call sends a traceparent of its own.
struct Discard : fanout::TraceObserver {
  void trace_ended(const std::shared_ptr<const fanout::Trace>& /*trace*/) override {}
};

std::shared_ptr<fanout::TraceObserver> make_observer() {
  const std::string observe = absl::GetFlag(FLAGS_observe);
  if (observe == "log") return std::make_shared<fanout::web::TraceLog>();
  return observe == "export" ? std::make_shared<Discard>() : nullptr;
}

fanout::Service connect(const Workload& workload, const std::string& target) {
  if (absl::GetFlag(FLAGS_grpc_channel)) {
    return fanout::grpc_service(grpc_channel(workload, target, /*retries=*/false));
  }
  fanout::ServiceOptions options;
  options.security = fanout::Plaintext{};
  if (workload.tls())
    options.security = fanout::Tls{.roots_file = workload.certificates + "/ca.pem"};
  options.calls.max_receive_bytes = SIZE_MAX;  // As for the peers, so that any size can be tried.
  if (workload.messages > 0) options.calls.timeout = kDeadline;
  if (absl::GetFlag(FLAGS_extras)) options.interceptors = {std::make_shared<fanout::Interceptor>()};
  return fanout::Service(target, options);
}

// Starts a page's calls with `start`, then reads each with `finish`, page after page.
template <class Start, class Finish>
void fetch_pages(const Workload& workload, std::span<const fanout::Service> services, Lane& lane,
                 Start start, Finish finish) {
  Request request = workload.request();
  std::vector<std::pair<std::uint32_t, decltype(start(services[0], request))>> calls;
  static const auto observer = make_observer();
  const bool extras = absl::GetFlag(FLAGS_extras);
  while (lane.next_page()) {
    std::optional<fanout::Scope> scope;
    if (extras) {
      scope.emplace(fanout::ScopeOptions{
          .metadata = {
              {"x-request-id", absl::StrCat(absl::Hex(lane.next_id(), absl::kZeroPad16))}}});
    }
    std::optional<fanout::TraceScope> trace;
    if (observer) trace.emplace(fanout::TraceOptions{"GET /users/{name}", {observer}});
    for (int i = 0; i < workload.calls; ++i) {
      request.set_id(lane.next_id());
      calls.emplace_back(request.id(), start(services[i % services.size()], request));
    }
    for (auto& [id, call] : calls) finish(call, id);
    calls.clear();
  }
}

void gather_pages(const Workload& workload, std::span<const fanout::Service> services, Lane& lane) {
  Request request = workload.request();
  std::vector<std::uint32_t> ids(workload.calls);
  const auto start_calls = [&] {
    std::vector<fanout::Proxy<Reply>> calls;
    calls.reserve(ids.size());
    for (std::size_t i = 0; i < ids.size(); ++i) {
      ids[i] = lane.next_id();
      request.set_id(ids[i]);
      calls.push_back(services[i % services.size()].async(bench_rpc::get, request));
    }
    return calls;
  };
  while (lane.next_page()) {
    const auto replies = fanout::gather(start_calls, kDeadline);
    auto id = ids.begin();
    for (const auto& reply : *replies) workload.check(reply.value(), *id++);
  }
}

void run_lane(const Workload& workload, std::span<const fanout::Service> services, Lane& lane) {
  if (absl::GetFlag(FLAGS_gather)) return gather_pages(workload, services, lane);
  if (workload.messages == 0) {
    const bool extras = absl::GetFlag(FLAGS_extras);
    return fetch_pages(
        workload, services, lane,
        [extras](const auto& service, const auto& request) {
          if (extras) return service.with({.timeout = kDeadline}).async(bench_rpc::get, request);
          return service.async(bench_rpc::get, request);
        },
        [&](const auto& reply, std::uint32_t id) { workload.check(*reply, id); });
  }
  fetch_pages(
      workload, services, lane,
      [](const auto& service, const auto& request) {
        return service.stream(bench_rpc::watch, request);
      },
      [&](auto& replies, std::uint32_t id) {
        int count = 0;
        for (const Reply& reply : replies) {
          workload.check(reply, id);
          ++count;
        }
        if (count != workload.messages) fail("a stream has the wrong number of messages");
      });
}

void run_pages(fanout::Loop& loop, const Workload& workload,
               std::span<const fanout::Service> services, std::span<Lane> lanes) {
  loop.run([&] {
    fanout::TaskGroup pages;
    for (Lane& lane : lanes) pages.async([&] { run_lane(workload, services, lane); });
    pages.wait();
  });
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const auto workload = bench::Workload::from_command_line(argc, argv);
  std::vector<fanout::Service> services;
  services.reserve(workload.targets.size());
  for (const auto& target : workload.targets) services.push_back(bench::connect(workload, target));

  const int loop_count = absl::GetFlag(FLAGS_loops);
  if (loop_count < 1 || loop_count > workload.pages) bench::fail("--loops must be 1 to --pages");
  if (absl::GetFlag(FLAGS_observe) == "metrics") fanout::enable_metrics();
  std::vector<fanout::Loop> loops(loop_count);
  bench::measure(workload, [&](std::span<bench::Lane> lanes) {
    if (workload.threads) return bench::run_lane(workload, services, lanes.front());
    const std::size_t share = lanes.size() / loops.size();
    std::vector<std::jthread> others;
    for (std::size_t i = 1; i < loops.size(); ++i) {
      others.emplace_back([&, i, own = lanes.first(share)] {
        bench::run_pages(loops[i], workload, services, own);
      });
      lanes = lanes.subspan(share);
    }
    bench::run_pages(loops.front(), workload, services, lanes);
  });
}
