// What pages see when backends stall, slow down, die and fail. The argument is the backend program.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <grpcpp/grpcpp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <set>

#include "benchmarks/resilience/store.fanout.h"
#include "benchmarks/resilience/store.grpc.pb.h"
#include "fanout/client/loader.h"
#include "fanout/client/service.h"
#include "fanout/loop/loop.h"
#include "fanout/proxy/combinators.h"
#include "tests/support/subprocess.h"

namespace resilience {
namespace {

using namespace std::chrono_literals;
using Flags = std::vector<std::string>;
using Times = std::vector<double>;

constexpr int kCallsPerPage = 50;
constexpr int kLanes = 2;

std::string backend_program;

void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

void verdict(const std::string& line, bool met) {
  absl::PrintF("  %-96s %s\n", line, met ? "met" : "MISSED");
}

double percentile(Times times, double percent) {
  std::ranges::sort(times);
  return times[static_cast<std::size_t>(percent / 100 * static_cast<double>(times.size() - 1))];
}

double ms_since(fanout::TimePoint start) {
  return std::chrono::duration<double, std::milli>(fanout::now() - start).count();
}

Keys one_key(std::int64_t key) {
  Keys keys;
  keys.add_keys(key);
  return keys;
}

struct Replica {
  explicit Replica(Flags flags) {
    flags.insert(flags.begin(), backend_program);
    port = process.emplace(flags).read_port();
  }

  std::string address() const { return absl::StrCat("127.0.0.1:", port); }

  std::int64_t calls() const {
    return (*fanout::Service("http://" + address()).async(store_rpc::count)).calls();
  }

  std::optional<fanout::test::Subprocess> process;
  int port;
};

fanout::Service connect(std::initializer_list<const Replica*> replicas,
                        fanout::ServiceOptions options = {}) {
  std::string target = "ipv4:";
  for (const Replica* replica : replicas) target += replica->address() + ",";
  options.security = fanout::Plaintext{};
  return fanout::Service(target, std::move(options));
}

// Runs `lane` as that many tasks, to their end.
void in_lanes(int lanes, const std::function<void()>& lane) {
  fanout::TaskGroup tasks;
  for (int i = 0; i < lanes; ++i) tasks.async(lane);
  tasks.wait();
}

void fetch_pages(const fanout::Service& service, int pages, Times& times) {
  in_lanes(kLanes, [&] {
    for (int page = 0; page < pages / kLanes; ++page) {
      const auto start = fanout::now();
      std::vector<fanout::Proxy<Keys>> replies;
      replies.reserve(kCallsPerPage);
      for (int i = 0; i < kCallsPerPage; ++i)
        replies.push_back(service.async(store_rpc::read, one_key(i)));
      for (int i = 0; i < kCallsPerPage; ++i) require(replies[i]->keys(0) == i, "a wrong reply");
      times.push_back(ms_since(start));
    }
  });
}

Times fetch_pages_with_grpc(Store::Stub& stub, int pages) {
  struct Call {
    grpc::ClientContext context;
    Keys reply;
    grpc::Status status;
  };
  Times times;
  grpc::CompletionQueue queue;
  for (int page = 0; page < pages; ++page) {
    const auto start = fanout::now();
    std::vector<Call> calls(kCallsPerPage);
    for (int i = 0; Call & call : calls) {
      stub.AsyncRead(&call.context, one_key(i++), &queue)->Finish(&call.reply, &call.status, &call);
    }
    void* tag = nullptr;
    bool ok = false;
    for (int i = 0; i < kCallsPerPage; ++i) queue.Next(&tag, &ok);
    for (int i = 0; const Call& call : calls) {
      require(call.status.ok() && call.reply.keys(0) == i++, "a wrong reply");
    }
    times.push_back(ms_since(start));
  }
  return times;
}

void tail(fanout::Loop& loop) {
  absl::PrintF("50 calls a page, 5 ms each, 1%% stalling 200 ms\n");
  struct Contender {
    const char* name;
    fanout::HedgePolicy hedge;
    Replica replica{{"--stall_share=0.01"}};
    fanout::Service service = connect({&replica}, {.calls = {.hedge = hedge}});
    Times times = {};
  };
  std::array<Contender, 2> contenders = {
      {{"hedged after 9 ms", {.delay = 9ms, .max_attempts = 3}},
       {"hedged at p97", {.percentile = 97, .max_attempts = 3}}}};
  const Replica replica({"--stall_share=0.01"});
  const auto stub =
      Store::NewStub(grpc::CreateChannel(replica.address(), grpc::InsecureChannelCredentials()));
  Times plain;
  for (int round = 0; round < 4; ++round) {
    std::ranges::copy(fetch_pages_with_grpc(*stub, 25), std::back_inserter(plain));
    for (Contender& c : contenders) loop.run([&] { fetch_pages(c.service, 250, c.times); });
  }
  for (const Contender& c : contenders) {
    const double ratio = percentile(plain, 99) / percentile(c.times, 99);
    const double extra = (static_cast<double>(c.replica.calls()) /
                          static_cast<double>(c.times.size() * kCallsPerPage)) -
                         1;
    verdict(absl::StrFormat(
                "%s: p99 %.1f ms, grpc++ %.0f ms: %.1fx lower (10x) for %.1f%% more calls (5%%)",
                c.name, percentile(c.times, 99), percentile(plain, 99), ratio, 100 * extra),
            ratio >= 10 && extra <= 0.05);
  }
}

void slow_replica(fanout::Loop& loop) {
  absl::PrintF("One of three replicas 20x slower, by power of two choices\n");
  const Replica a({});
  const Replica b({});
  const Replica c({});
  const Replica slow({"--delay_ms=100"});
  const fanout::ServiceOptions options{.balancing = fanout::Balancing::kPowerOfTwoChoices};
  const fanout::Service healthy = connect({&a, &b, &c}, options);
  const fanout::Service limping = connect({&a, &b, &slow}, options);
  Times healthy_times;
  Times limping_times;
  for (int round = 0; round < 4; ++round) {
    loop.run([&] { fetch_pages(healthy, 150, healthy_times); });
    loop.run([&] { fetch_pages(limping, 150, limping_times); });
  }
  const double ratio = percentile(limping_times, 90) / percentile(healthy_times, 90);
  verdict(absl::StrFormat("page p90 %.1f ms, healthy %.1f ms: %.2fx (1.5x)",
                          percentile(limping_times, 90), percentile(healthy_times, 90), ratio),
          ratio <= 1.5);
}

void restart(fanout::Loop& loop) {
  absl::PrintF("One of three replicas killed and restarted under load, default options\n");
  const auto journal =
      std::filesystem::temp_directory_path() / absl::StrCat("fanout-journal-", getpid());
  const std::string flag = "--journal=" + journal.string();
  const Replica a({flag});
  const Replica b({flag});
  std::optional<Replica> victim(Flags{flag});
  const fanout::Service service = connect({&a, &b, &*victim});
  std::int64_t sent = 0;
  int failed_reads = 0;
  int failed_writes = 0;
  loop.run([&] {
    const auto end = fanout::now() + 3s;
    const auto vandal = fanout::async([&] {
      fanout::sleep(1s);
      const int port = victim->port;
      victim.reset();
      fanout::sleep(500ms);
      victim.emplace(Flags{flag, absl::StrCat("--port=", port)});
    });
    in_lanes(64, [&] {
      while (fanout::now() < end) {
        const auto write = service.async(store_rpc::write, one_key(++sent));
        failed_reads += service.async(store_rpc::read, one_key(0)).ok() ? 0 : 1;
        failed_writes += write.ok() ? 0 : 1;
      }
    });
  });
  std::ifstream written(journal);
  const std::vector<std::int64_t> keys(std::istream_iterator<std::int64_t>{written}, {});
  std::filesystem::remove(journal);
  const std::size_t twice = keys.size() - std::set(keys.begin(), keys.end()).size();
  verdict(
      absl::StrFormat(
          "of %d each: %d reads failed, %d writes ran twice (%d failed); %d calls after its return",
          sent, failed_reads, twice, failed_writes, victim->calls()),
      failed_reads == 0 && twice == 0 && victim->calls() > 0);
}

void outage(fanout::Loop& loop) {
  absl::PrintF("Every call failing, default options\n");
  const Replica replica({"--fail"});
  const fanout::Service service = connect({&replica});
  constexpr int kCalls = 64 * 50;
  loop.run([&] {
    in_lanes(64, [&] {
      for (int i = 0; i < kCalls / 64; ++i)
        require(!service.async(store_rpc::read).ok(), "a success");
    });
  });
  const double ratio = static_cast<double>(replica.calls()) / kCalls;
  verdict(absl::StrFormat("the backend saw %.3fx the %d calls made (1.1x)", ratio, kCalls),
          ratio <= 1.1);
}

void batching(fanout::Loop& loop) {
  absl::PrintF("100 lookups through a Loader\n");
  const Replica replica({});
  const fanout::Service service = connect({&replica});
  loop.run([&] {
    using Loader = fanout::Loader<std::int64_t, std::int64_t>;
    Loader loader([&](const std::vector<std::int64_t>& keys) {
      const auto reply = service.async(store_rpc::read, keys);
      Loader::Results results;
      for (const std::int64_t key : reply->keys()) results[key] = key;
      return results;
    });
    std::int64_t next = 0;
    in_lanes(100, [&] {
      const std::int64_t key = next++;
      require(loader.load(key) == key, "a wrong value");
    });
  });
  verdict(absl::StrFormat("RPCs: %d (1)", replica.calls()), replica.calls() == 1);
}

}  // namespace
}  // namespace resilience

int main(int argc, char** argv) try {
  using namespace resilience;
  require(argc == 2, "usage: scenarios BACKEND_PROGRAM");
  backend_program = argv[1];
  fanout::Loop loop;
  for (const auto scenario : {tail, slow_replica, restart, outage, batching}) scenario(loop);
} catch (const std::exception& error) {
  absl::FPrintF(stderr, "%s\n", error.what());
  return 1;
}
