#include "tests/client/simulation/simulation.h"

#include <absl/random/distributions.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <string>

#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/task_group.h"
#include "tests/client/simulation/writers.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Random = std::mt19937_64;

Duration scaled(Duration length, double factor) {
  return std::chrono::duration_cast<Duration>(length * factor);
}

template <class T>
T one_of(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[absl::Uniform<std::size_t>(random, 0, choices.size())];
}

void serve_page(Protocol& protocol, const Traffic& traffic, std::int64_t id, PageResult& page) {
  page.began = now();
  page.calls = static_cast<int>(traffic.reads.size()) + (page.wrote ? 1 : 0);
  Proxy<void> write;
  {
    const Scope scope({.timeout = 30s});
    std::optional<std::string> key;
    if (traffic.keys > 0) key = absl::StrCat(id % traffic.keys);
    std::vector<Proxy<void>> reads;
    reads.reserve(traffic.reads.size());
    for (const int method : traffic.reads) {
      reads.push_back(protocol.call({method, std::ssize(reads), key}));
    }
    if (page.wrote) write = protocol.call({Protocol::kWrite, id});
    for (const Proxy<void>& read : reads) page.failed |= !read.ok();
    page.took = now() - page.began;
    if (!page.wrote) return;
    try {
      write.wait();
      page.write_succeeded = true;
    } catch (const Error& error) {
      page.write_maybe_executed = error.maybe_executed();
    }
  }
}

// What a seed decides for both kinds of run.
struct Setting {
  explicit Setting(std::uint64_t seed)
      : seed(seed),
        random(seed),
        // Consecutive seeds go through every pair of a size and a rate.
        replicas(std::array{2, 3, 5, 10, 40, 200}.at(seed % 6)),
        traffic{.pages_per_second = std::array{50., 1., 500., 10., 100., 5000., 50.}.at(seed % 7),
                .write_every = 10},
        balancing(one_of(random, {Balancing::kRoundRobin, Balancing::kRoundRobin,
                                  Balancing::kPowerOfTwoChoices})),
        description(absl::StrCat("seed ", seed, ": ", replicas, " replicas, ",
                                 traffic.pages_per_second, " pages a second, ",
                                 balancing == Balancing::kRoundRobin ? "in turn" : "two choices")) {
    traffic.length = std::clamp<Duration>(scaled(1s, 6000 / traffic.pages_per_second), 3s, 2min);
  }

  void choose_page() {
    traffic.reads.resize(absl::Uniform(absl::IntervalClosed, random, 1, 8));
    for (int& method : traffic.reads) method = absl::Uniform(random, 0, Protocol::kReadMethods);
    traffic.keys = one_of(random, {0, 0, 100'000});
    absl::StrAppend(&description, ", reads ", absl::StrJoin(traffic.reads, ""),
                    traffic.keys > 0 ? " by key" : "");
  }

  // Each method has its own median, up to `slowest`, and a long tail.
  void set_latency(Fleet& fleet, Duration slowest, double spread) {
    std::array<Duration, Protocol::kPut + 1> medians{};
    for (Duration& median : medians) median = scaled(slowest, one_of(random, {0.05, 0.3, 1.0}));
    fleet.latency = [this, medians, spread](const Protocol::Request& request) {
      return scaled(medians.at(request.method), std::exp(absl::Gaussian(random, 0.0, spread)));
    };
  }

  const std::uint64_t seed;
  Random random;
  const int replicas;
  Traffic traffic;
  const Balancing balancing;
  std::string description;
};

// Brings a series of episodes on a fleet, each either an outage that all replicas share or a mix of
// faults in fewer than half of them.
class Saboteur {
 public:
  struct Outage {
    TimePoint began;
    TimePoint ended;
    TimePoint drained;  // Slow calls go on being answered for a while, and set the methods' pace.
    std::int64_t attempts;
  };

  Saboteur(Setting& setting, Fleet& fleet) : setting_(setting), fleet_(fleet) {}

  void run() {
    constexpr int kEpisodes = 3;
    const Duration slot = setting_.traffic.length / kEpisodes;
    for (int episode = 0; episode < kEpisodes; ++episode) {
      sleep(slot / 4);
      absl::Bernoulli(random(), 0.25) ? share_outage(slot * 3 / 4) : harm_minority(slot * 3 / 4);
    }
  }

  std::vector<Outage> outages;
  int made_to_fail = 0;  // Replicas, over all episodes.

 private:
  Random& random() { return setting_.random; }

  void share_outage(Duration length) {
    using enum Fault::Kind;
    const Fault::Kind kind = one_of(random(), {kFails, kFails, kFrozen, kHangs, kSlow});
    absl::StrAppend(&setting_.description, "; outage of kind ", static_cast<int>(kind));
    const TimePoint began = now();
    const std::int64_t attempts_before = fleet_.attempts;
    fleet_.set_all({kind});
    sleep(length);
    fleet_.set_all({});
    const TimePoint drained = now() + (kind == kSlow ? Fault().delay : 0s);
    outages.push_back({began, now(), drained, fleet_.attempts - attempts_before});
  }

  void harm_minority(Duration length) {
    std::vector<int> victims(setting_.replicas);
    std::iota(victims.begin(), victims.end(), 0);
    std::ranges::shuffle(victims, random());
    const int most = std::max((setting_.replicas - 1) / 2, 1);
    victims.resize(absl::Uniform(absl::IntervalClosed, random(), 1, most));
    absl::StrAppend(&setting_.description, "; ", victims.size(), " harmed");
    const bool together = absl::Bernoulli(random(), 0.5);
    const TimePoint end = now() + length;
    TaskGroup faults;
    for (const int victim : victims) {
      const Duration delay = scaled(length, together ? 0 : absl::Uniform(random(), 0.0, 0.5));
      faults.async([=, this] {
        sleep(delay);
        harm(victim, end);
      });
    }
    faults.wait();
  }

  void harm(int victim, TimePoint end) {
    using enum Fault::Kind;
    using enum Fleet::Leftover;
    using enum absl::StatusCode;
    const double share = one_of(random(), {0.25, 0.5, 1.0});
    const int choice = absl::Uniform(random(), 0, 6);
    if (setting_.replicas <= 10) absl::StrAppend(&setting_.description, " ", choice, "@", share);
    if (choice == 0) fleet_.set_fault(victim, {kFrozen});
    if (choice == 1) fleet_.set_fault(victim, {kHangs, share});
    if (choice == 2)
      fleet_.set_fault(victim, {kSlow, share, one_of<Duration>(random(), {300ms, 3s})});
    if (choice == 3) {
      ++made_to_fail;
      fleet_.set_fault(victim, {.kind = kFails,
                                .share = share,
                                .code = one_of(random(), {kUnavailable, kUnavailable, kInternal})});
    }
    if (choice == 4) fleet_.kill(victim);
    if (choice == 5) fleet_.move(victim, one_of(random(), {kRefusal, kSilence, kAnotherServer}));
    sleep_until(end);
    fleet_.set_fault(victim, {});
    fleet_.restart(victim);
  }

  Setting& setting_;
  Fleet& fleet_;
};

void check_writes(const std::vector<PageResult>& pages, Fleet& fleet) {
  for (std::size_t id = 0; id < pages.size(); ++id) {
    const PageResult& page = pages[id];
    if (!page.wrote) continue;
    const int runs = fleet.runs_of_write[static_cast<std::int64_t>(id)];
    // A caller who was told of success, or that it cannot have run, was told the truth.
    ASSERT_GE(runs, page.write_succeeded ? 1 : 0) << "write " << id;
    ASSERT_LE(runs, page.write_succeeded || page.write_maybe_executed ? 1 : 0) << "write " << id;
  }
}

double calls_between(const std::vector<PageResult>& pages, TimePoint from, TimePoint to) {
  double calls = 0;
  for (const PageResult& page : pages) {
    if (page.began >= from && page.began <= to) calls += page.calls;
  }
  return calls;
}

void run_with_faults(Protocol& protocol, Setting& setting, int writer_count) {
  Fleet fleet(protocol, setting.replicas, {.balancing = setting.balancing}, setting.seed);
  setting.set_latency(fleet, one_of<Duration>(setting.random, {5ms, 20ms, 60ms}), 0.4);
  Saboteur saboteur(setting, fleet);
  TaskGroup sabotage;
  sabotage.async([&] { saboteur.run(); });
  Writers writers(protocol, writer_count, setting.traffic.length);
  std::vector<PageResult> pages = serve_pages(protocol, setting.traffic);
  sabotage.wait();

  SCOPED_TRACE(setting.description);
  check_writes(pages, fleet);
  EXPECT_EQ(writers.writes_undone(fleet), 0);
  const RetryBudget budget;
  const auto calls = [&](TimePoint from, TimePoint to) {
    return calls_between(pages, from, to) + writers.puts_between(from, to);
  };
  const auto allowed = [&](TimePoint from, TimePoint to) {
    return (calls(from, to) * (1 + budget.token_ratio)) + (2 * budget.max_tokens);
  };
  for (const Saboteur::Outage& outage : saboteur.outages) {
    EXPECT_LE(outage.attempts, allowed(outage.began, outage.ended));
  }
  // What a killed replica had is retried for one token. A read that is rescued is moved rather than
  // doubled, but those too are bounded.
  const auto attempts = static_cast<double>(fleet.attempts - fleet.attempts_cut_off);
  const double in_all = allowed(pages.front().began, kNever);
  EXPECT_LE(attempts - static_cast<double>(fleet.attempts_stuck), in_all);
  EXPECT_LE(attempts, (calls(pages.front().began, kNever) * 1.2) + 500);

  if (setting.traffic.pages_per_second < 50) return;
  std::erase_if(pages, [&](const PageResult& page) {
    return page.wrote || std::ranges::any_of(saboteur.outages, [&](const auto& outage) {
             return page.began <= outage.drained && page.began + page.took >= outage.began;
           });
  });
  // A few keys are no evidence, so a replica that fails spoils so many keyed pages before it is
  // out.
  const int to_find_out =
      setting.traffic.keys > 0 ? saboteur.made_to_fail * BreakerPolicy().failures : 0;
  EXPECT_LT(spoiled_share(pages),
            2 + (100.0 * to_find_out / static_cast<double>(pages.size() + 1)));
}

}  // namespace

std::vector<PageResult> serve_pages(Protocol& protocol, const Traffic& traffic) {
  const Duration gap = scaled(1s, 1 / traffic.pages_per_second);
  std::vector<PageResult> pages(traffic.length / gap);
  TaskGroup visitors;
  for (std::int64_t id = 0; PageResult & page : pages) {
    page.wrote = traffic.write_every > 0 && id % traffic.write_every == 0;
    visitors.async([&, id] { serve_page(protocol, traffic, id, page); });
    ++id;
    sleep(gap);
  }
  visitors.wait();
  return pages;
}

double spoiled_share(const std::vector<PageResult>& pages) {
  return 100.0 * static_cast<double>(std::ranges::count_if(pages, &PageResult::spoiled)) /
         static_cast<double>(std::max<std::size_t>(pages.size(), 1));
}

void simulate_faults(Protocol& protocol, std::uint64_t seed) {
  Setting setting(seed);
  run_with_faults(protocol, setting, /*writer_count=*/0);
}

void simulate_faults_with_any_page(Protocol& protocol, std::uint64_t seed) {
  Setting setting(seed);
  setting.choose_page();
  run_with_faults(protocol, setting, /*writer_count=*/2);
}

void simulate_healthy_fleet(Protocol& protocol, std::uint64_t seed) {
  Setting setting(seed);
  setting.traffic.length /= 2;
  Fleet fleet(protocol, setting.replicas, {.balancing = setting.balancing}, seed);
  const auto change_pace = [&] {
    const auto slowest = one_of<Duration>(setting.random, {5ms, 100ms, 500ms, 2s});
    const double spread = one_of(setting.random, {0.0, 0.3, 0.7});
    absl::StrAppend(&setting.description, "; ", slowest / 1ms, " ms, spread ", spread);
    setting.set_latency(fleet, slowest, spread);
  };
  change_pace();
  TaskGroup weather;
  weather.async([&] {
    sleep(setting.traffic.length / 2);
    change_pace();
  });
  const int ejections_before = Fleet::ejections_so_far();
  const std::vector<PageResult> pages = serve_pages(protocol, setting.traffic);
  weather.wait();

  SCOPED_TRACE(setting.description);
  check_writes(pages, fleet);
  EXPECT_EQ(Fleet::ejections_so_far(), ejections_before);
  // A read that is far slower than its method's others is taken to be stuck, and copied.
  EXPECT_LE(fleet.attempts, (calls_between(pages, pages.front().began, kNever) * 1.02) + 20);
}

}  // namespace fanout::test
