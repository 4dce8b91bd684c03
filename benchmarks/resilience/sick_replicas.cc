// Pages against grpc++ replicas that freeze, fail half their calls, or fail and recover together:
// fanout with default options, beside grpc++'s round robin with retries and outlier detection. Both
// call the same replicas at the same time. The argument is the backend program.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <stdexcept>
#include <utility>
#include <vector>

#include "benchmarks/resilience/store.fanout.h"
#include "benchmarks/resilience/store.grpc.pb.h"
#include "fanout/client/service.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/promise.h"
#include "fanout/proxy/task_group.h"
#include "tests/support/subprocess.h"

namespace resilience {
namespace {

using namespace std::chrono_literals;
using fanout::Duration;
using fanout::TimePoint;

constexpr auto kBetweenPages = 20ms;
constexpr auto kDeadline = 30s;
constexpr auto kTooSlow = 2s;

// Outlier detection is tuned to these small fleets: with its defaults it would eject nobody here.
constexpr char kPeerConfig[] = R"({
  "loadBalancingConfig": [{"outlier_detection_experimental": {
    "interval": "0.250s", "baseEjectionTime": "5s", "maxEjectionPercent": 50,
    "failurePercentageEjection": {
      "threshold": 25, "enforcementPercentage": 100, "minimumHosts": 2, "requestVolume": 5},
    "childPolicy": [{"round_robin": {}}]}}],
  "retryThrottling": {"maxTokens": 10, "tokenRatio": 0.1},
  "methodConfig": [{"name": [{"service": "resilience.Store"}], "retryPolicy": {
    "maxAttempts": 2, "initialBackoff": "0.010s", "maxBackoff": "1s", "backoffMultiplier": 2,
    "retryableStatusCodes": ["UNAVAILABLE"]}}]})";

enum Read : std::uint8_t { kUser, kScore, kMails };

// Starts a read, and gives the process id of the replica that answered it.
using Reader = std::function<fanout::Proxy<int>(Read)>;

Reader fanout_reader(const std::string& target) {
  return [service = fanout::Service(target, {.security = fanout::Plaintext{}})](Read read) {
    constexpr std::array kMethods = {store_rpc::read, store_rpc::read_score, store_rpc::read_mails};
    return service.async(kMethods.at(read)).then(&Keys::pid);
  };
}

Reader grpc_reader(const std::string& target) {
  struct Call {
    grpc::ClientContext context;
    Keys request;
    Keys reply;
    fanout::Promise<int> promise;
  };
  grpc::ChannelArguments arguments;
  arguments.SetServiceConfigJSON(kPeerConfig);
  const std::shared_ptr<Store::Stub> stub = Store::NewStub(
      grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments));
  return [stub](Read read) {
    const auto call = std::make_shared<Call>();
    const fanout::Proxy<int> result = call->promise.proxy();
    call->context.set_deadline(std::chrono::system_clock::now() + kDeadline);
    const auto done = [call](const grpc::Status& status) {
      call->promise.set_value(status.ok() ? call->reply.pid() : 0);
    };
    auto& calls = *stub->async();
    if (read == kUser) calls.Read(&call->context, &call->request, &call->reply, done);
    if (read == kScore) calls.ReadScore(&call->context, &call->request, &call->reply, done);
    if (read == kMails) calls.ReadMails(&call->context, &call->request, &call->reply, done);
    return result;
  };
}

struct Page {
  TimePoint began;
  bool spoiled = false;
  std::vector<int> answered_by = {};  // 0 for a read that failed.
};

// Replica processes, and both clients' pages against them until it is finished.
class Site {
 public:
  static constexpr std::array kNames = {"fanout", "grpc++"};

  Site(const std::string& program, int replicas, std::vector<Read> reads = std::vector(5, kUser))
      : reads_(std::move(reads)) {
    std::string target = "ipv4:";
    for (int i = 0; i < replicas; ++i) {
      const int port = processes_.emplace_back(std::vector{program}).read_port();
      addresses_.push_back(absl::StrCat("127.0.0.1:", port));
      absl::StrAppend(&target, i > 0 ? "," : "", addresses_.back());
    }
    readers_ = {fanout_reader(target), grpc_reader(target)};
  }

  // Returns after a warm-up, in which every page must succeed.
  void open() {
    visitors_.async([this] {
      for (TimePoint next = fanout::now(); open_; fanout::sleep_until(next += kBetweenPages)) {
        for (std::size_t client = 0; client < readers_.size(); ++client) {
          visitors_.async([this, client] { serve_page(client); });
        }
      }
    });
    const TimePoint start = fanout::now();
    fanout::sleep(2s);
    for (std::size_t client = 0; client < readers_.size(); ++client) {
      if (spoiled(client, start, start + 1s).first > 0) {
        throw std::runtime_error(absl::StrCat(kNames.at(client), " fails with healthy replicas"));
      }
    }
  }

  void finish() {
    open_ = false;
    visitors_.wait();
  }

  void signal(int replica, int number) const { kill(processes_.at(replica).pid(), number); }

  void set_failing_share(int replica, double share) const {
    fanout::Service("http://" + addresses_.at(replica)).async(store_rpc::sicken, share).wait();
  }

  // How many of the pages that began in a period were spoiled, and how many there were.
  std::pair<int, int> spoiled(std::size_t client, TimePoint from, TimePoint to) const {
    std::pair<int, int> counts;
    for (const Page& page : pages_.at(client)) {
      if (page.began < from || page.began >= to) continue;
      counts.first += page.spoiled ? 1 : 0;
      ++counts.second;
    }
    return counts;
  }

  // The busiest replica's part of the answers, in per cent.
  double busiest(std::size_t client, TimePoint from, TimePoint to) const {
    std::map<int, int> answers;
    int total = 0;
    int most = 0;
    for (const Page& page : pages_.at(client)) {
      if (page.began < from || page.began >= to) continue;
      for (const int pid : page.answered_by) {
        if (pid == 0) continue;
        ++total;
        most = std::max(most, ++answers[pid]);
      }
    }
    return 100.0 * most / std::max(total, 1);
  }

  std::string report_spoiled(TimePoint from, TimePoint to) const {
    std::string text;
    for (std::size_t client = 0; client < kNames.size(); ++client) {
      const auto [bad, all] = spoiled(client, from, to);
      absl::StrAppendFormat(&text, "  %-8s %5d of %d pages spoiled\n", kNames.at(client), bad, all);
    }
    return text;
  }

 private:
  void serve_page(std::size_t client) {
    Page page{fanout::now()};
    const fanout::Scope scope({.timeout = kDeadline});
    std::vector<fanout::Proxy<int>> reads;
    reads.reserve(reads_.size());
    for (const Read read : reads_) reads.push_back(readers_.at(client)(read));
    page.answered_by.resize(reads.size());
    for (std::size_t i = 0; i < reads.size(); ++i) {
      try {
        page.answered_by.at(i) = *reads.at(i);
      } catch (const fanout::Error&) {
        page.spoiled = true;
      }
    }
    page.spoiled |= std::ranges::count(page.answered_by, 0) > 0;
    page.spoiled |= fanout::now() - page.began > kTooSlow;
    pages_.at(client).push_back(page);
  }

  const std::vector<Read> reads_;  // Of each page.
  std::deque<fanout::test::Subprocess> processes_;
  std::vector<std::string> addresses_;
  std::array<Reader, kNames.size()> readers_;
  std::array<std::vector<Page>, kNames.size()> pages_;
  bool open_ = true;
  fanout::TaskGroup visitors_;
};

// For longer than the deadline, so that a client which learns only from failures has its chance.
std::string frozen(Site& site, const char* page) {
  site.open();
  const TimePoint start = fanout::now();
  site.signal(0, SIGSTOP);
  fanout::sleep(35s + kTooSlow);
  site.signal(0, SIGCONT);
  site.finish();
  const bool met =
      site.spoiled(0, start, start + 35s).first < site.spoiled(1, start, start + 35s).first;
  return absl::StrCat("One of three replicas under SIGSTOP for 35 s", page,
                      " (fewer than grpc++: ", met ? "met" : "MISSED", ")\n",
                      site.report_spoiled(start, start + 35s));
}

std::string half_failing(Site& site) {
  site.open();
  const TimePoint start = fanout::now();
  site.set_failing_share(0, 0.5);
  fanout::sleep(35s);
  site.finish();
  return absl::StrCat("One of three replicas fails half its reads for 35 s\n",
                      site.report_spoiled(start, start + 35s));
}

std::string recovering(Site& site) {
  site.open();
  for (int replica = 0; replica < 10; ++replica) site.set_failing_share(replica, 1);
  fanout::sleep(16s);
  for (int replica = 0; replica < 10; ++replica) site.set_failing_share(replica, 0);
  const TimePoint start = fanout::now();
  fanout::sleep(4s);
  site.finish();
  return absl::StrFormat(
      "Ten replicas fail for 16 s and recover together: the next 4 s\n%s"
      "  The busiest replica's part of the answers from 2 s on: fanout %.0f%%, grpc++ %.0f%%\n",
      site.report_spoiled(start, start + 4s), site.busiest(0, start + 2s, start + 4s),
      site.busiest(1, start + 2s, start + 4s));
}

}  // namespace
}  // namespace resilience

int main(int argc, char** argv) try {
  using namespace resilience;
  if (argc != 2) throw std::runtime_error("usage: sick_replicas BACKEND_PROGRAM");
  absl::PrintF("50 pages a second of five 5 ms reads. One that fails or takes 2 s is spoiled.\n");
  // The load is light and the waits are long, so the four run side by side.
  fanout::Loop({.stall_warning = 1min}).run([&] {
    std::array<Site, 4> sites = {
        {{argv[1], 3}, {argv[1], 3}, {argv[1], 10}, {argv[1], 3, {kUser, kScore, kMails}}}};
    const std::array reports = {
        fanout::async([&] { return frozen(sites[0], ""); }), fanout::async([&] {
          return frozen(sites[3], ", with the README's page of three methods");
        }),
        fanout::async([&] { return half_failing(sites[1]); }),
        fanout::async([&] { return recovering(sites[2]); })};
    for (const auto& report : reports) absl::PrintF("%s", *report);
  });
} catch (const std::exception& error) {
  absl::FPrintF(stderr, "%s\n", error.what());
  return 1;
}
