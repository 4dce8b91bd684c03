// What a call costs the client among few and among many replicas. The replicas answer at once and
// there are no sockets, so nothing dilutes the cost of picking and judging them.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <google/protobuf/empty.pb.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <deque>
#include <vector>

#include "fanout/client/internal/grpc/backend.h"
#include "fanout/client/internal/grpc/messages.h"
#include "fanout/client/service.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/loop.h"
#include "fanout/proxy/task_group.h"

namespace resilience {
namespace {

namespace internal = fanout::internal;
using google::protobuf::Empty;

constexpr auto kRead = fanout::Method<Empty, Empty>("/resilience.Store/Read").no_side_effects();
constexpr int kRounds = 15;
constexpr int kLanes = 64;
constexpr int kPagesPerLane = 100;
constexpr int kCallsPerPage = 5;
constexpr std::size_t kKeys = 4096;

// Answers every attempt at the end of the turn in which it began. None is ever cancelled.
class Answerer final : public internal::Exchange {
 public:
  void add(internal::Scheduler& loop, internal::Attempt& attempt) {
    attempts_.push_back(&attempt);
    loop.at_end_of_turn(job_);
  }

 private:
  void resume_sending() override {}
  void pause_receiving(bool /*paused*/) override {}
  bool cancel() override { std::abort(); }

  void answer() {
    for (internal::Attempt* attempt : attempts_) {
      internal::deliver_headers(*attempt, {});
      attempt->ended({internal::deliver_message(*attempt, {""})});
    }
    attempts_.clear();
  }

  std::vector<internal::Attempt*> attempts_;
  internal::Hook job_{internal::Callback::to<&Answerer::answer>(this)};
};

class InstantTransport final : public internal::Transport {
 public:
  InstantTransport(internal::Scheduler& loop, Answerer& answerer)
      : loop_(loop), answerer_(answerer) {}

  internal::Exchange* carry(internal::Attempt& attempt) override {
    answerer_.add(loop_, attempt);
    return &answerer_;
  }

 private:
  internal::Scheduler& loop_;
  Answerer& answerer_;
};

class InstantService : public fanout::Service {
 public:
  InstantService(Answerer& answerer, int replicas, fanout::Balancing balancing)
      : Service(internal::bind_grpc(backend(answerer, replicas), {.balancing = balancing})) {}

 private:
  static internal::Backend backend(Answerer& answerer, int replicas) {
    internal::Backend backend;
    backend.target.name = "instant";
    for (int i = 0; i < replicas; ++i) backend.target.addresses.push_back({absl::StrCat(i), {}});
    backend.make_transport = [&](internal::Scheduler& loop, const auto&, auto) {
      return std::make_unique<InstantTransport>(loop, answerer);
    };
    return backend;
  }
};

// Calls go through each of `services` in turn.
double nanoseconds_per_call(const std::vector<fanout::Service>& services) {
  const std::clock_t start = std::clock();
  std::size_t calls = 0;
  fanout::TaskGroup lanes;
  for (int lane = 0; lane < kLanes; ++lane) {
    lanes.async([&] {
      std::array<fanout::Proxy<Empty>, kCallsPerPage> replies;
      for (int page = 0; page < kPagesPerLane; ++page) {
        for (auto& reply : replies) reply = services[calls++ % services.size()].async(kRead);
        for (const auto& reply : replies) reply.wait();
      }
    });
  }
  lanes.wait();
  return 1e9 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC /
         static_cast<double>(calls);
}

void measure(const char* name, fanout::Balancing balancing, bool keyed) {
  constexpr std::array kSizes = {1, 3, 10, 100, 1000};
  Answerer answerer;
  std::array<std::vector<fanout::Service>, kSizes.size()> services;
  std::array<std::vector<double>, kSizes.size()> times;
  for (std::size_t i = 0; i < kSizes.size(); ++i) {
    const InstantService service(answerer, kSizes.at(i), balancing);
    for (std::size_t key = 0; key < (keyed ? kKeys : 1); ++key) {
      services.at(i).push_back(keyed ? service.with({.hash_key = absl::StrCat(key)})
                                     : service.with({}));
    }
  }
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < kSizes.size(); ++i) {
      times.at(i).push_back(nanoseconds_per_call(services.at(i)));
    }
  }
  absl::PrintF("  %-12s", name);
  for (auto& rounds : times) {
    std::ranges::sort(rounds);
    absl::PrintF("%7.0f", rounds[kRounds / 2]);
  }
  const double ratio = times.back()[kRounds / 2] / times[1][kRounds / 2];
  absl::PrintF("   1,000 cost %.2fx what 3 do (1.2x) %s\n", ratio, ratio <= 1.2 ? "met" : "MISSED");
}

}  // namespace
}  // namespace resilience

int main() {
  absl::PrintF("CPU for a call in ns, the median of interleaved rounds\n");
  absl::PrintF("  %-12s%7d%7d%7d%7d%7d\n", "replicas", 1, 3, 10, 100, 1000);
  fanout::Loop().run([] {
    resilience::measure("round robin", fanout::Balancing::kRoundRobin, /*keyed=*/false);
    resilience::measure("two choices", fanout::Balancing::kPowerOfTwoChoices, /*keyed=*/false);
    resilience::measure("hash key", fanout::Balancing::kRoundRobin, /*keyed=*/true);
  });
}
