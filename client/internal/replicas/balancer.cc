#include "fanout/client/internal/replicas/balancer.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <tuple>
#include <utility>

#include "fanout/base/random.h"

namespace fanout::internal {
namespace {

using Endpoints = std::span<Endpoint* const>;

// Latencies that differ by less than about a quarter count as equal. Otherwise noise would rank
// equal replicas, and at low load the last in rank would get nothing.
constexpr double kSameLatency = 0.25;

constexpr int kChoicesForRepeat = 4;

std::size_t random_below(std::size_t limit) {
  return absl::Uniform<std::size_t>(random_bits(), 0, limit);
}

bool was_tried(const Endpoint& endpoint, const Preference& preference) {
  return std::ranges::find(preference.tried, endpoint.id()) != preference.tried.end();
}

// The cost is latency squared times load. A page is as slow as its slowest call, so a burst should
// not spill over to a replica that is many times slower.
bool costs_less(const Endpoint& a, const Endpoint& b) {
  const std::optional<double> latency_a = a.latency.logarithm();
  const std::optional<double> latency_b = b.latency.logarithm();
  if (!latency_a || !latency_b || std::abs(*latency_a - *latency_b) < kSameLatency) {
    return a.in_flight() < b.in_flight();
  }
  const double load_ratio =
      static_cast<double>(a.in_flight() + 1) / static_cast<double>(b.in_flight() + 1);
  return std::log(load_ratio) + (2 * (*latency_a - *latency_b)) < 0;
}

Endpoint& better_of_two(Endpoints endpoints) {
  const std::size_t first = random_below(endpoints.size());
  const std::size_t second = (first + 1 + random_below(endpoints.size() - 1)) % endpoints.size();
  Endpoint* better = endpoints[first];
  Endpoint* worse = endpoints[second];
  if (costs_less(*worse, *better)) std::swap(better, worse);
  if (worse->overdue_attempts == 0 && worse->latency.passed_over_too_long()) return *worse;
  better->latency.chosen();
  return *better;
}

// Less is better: nothing overdue, no failure since its last answer, and that answer recent.
auto doubt_about(const Endpoint& endpoint) {
  return std::tuple(endpoint.overdue_attempts > 0, endpoint.record.bad_in_a_row() > 0,
                    -endpoint.last_answer);
}

// The finaliser of SplitMix64.
std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace

// Processes that start together should not all begin with the same replica.
Balancer::Balancer(Balancing balancing)
    : balancing_(balancing), turn_(absl::Uniform<std::uint16_t>(random_bits())) {}

Endpoint& Balancer::choose(Endpoints endpoints, const Preference& preference) {
  if (endpoints.size() == 1) return *endpoints.front();
  if (!preference.tried.empty()) return choose_again(endpoints, preference);
  if (balancing_ == Balancing::kPowerOfTwoChoices) return better_of_two(endpoints);
  return *endpoints[turn_++ % endpoints.size()];
}

// A retry or a hedge takes no turn, or a failing replica would get every first attempt. It may be
// its call's last chance, so it goes to the best of a few.
Endpoint& Balancer::choose_again(Endpoints endpoints, const Preference& preference) const {
  const auto is_better = [&](const Endpoint& a, const Endpoint& b) {
    return balancing_ == Balancing::kPowerOfTwoChoices ? costs_less(a, b)
                                                       : doubt_about(a) < doubt_about(b);
  };
  // Neighbours in the list often share a zone, so the few are spread over all of it.
  const std::size_t count = std::min(endpoints.size(), kChoicesForRepeat + preference.tried.size());
  const std::size_t start = random_below(endpoints.size());
  Endpoint* best = nullptr;
  for (std::size_t i = 0; i < count; ++i) {
    Endpoint* endpoint = endpoints[(start + (i * endpoints.size() / count)) % endpoints.size()];
    if (was_tried(*endpoint, preference)) continue;
    if (best == nullptr || is_better(*endpoint, *best)) best = endpoint;
  }
  return best != nullptr ? *best : *endpoints[start];
}

void Balancer::set_key_owners(Endpoints endpoints) {
  key_owners_.assign(endpoints.begin(), endpoints.end());
  owner_hashes_.clear();
  for (const Endpoint* endpoint : endpoints) owner_hashes_.push_back(endpoint->hash());
}

// Rendezvous hashing: the key goes to the replica with which it scores highest, so when a replica
// comes or goes, only its own keys move.
Endpoint& Balancer::choose_by_key(const Preference& preference, const Endpoint* on_trial) const {
  constexpr int kFullySuitable = 3;
  const std::uint64_t key_hash = stable_hash(*preference.hash_key);
  Endpoint* best = nullptr;
  std::pair<int, std::uint64_t> best_rank(-1, 0);
  for (std::size_t i = 0; i < owner_hashes_.size(); ++i) {
    const std::uint64_t score = mix(key_hash ^ owner_hashes_[i]);
    if (best_rank.first == kFullySuitable && score <= best_rank.second) continue;
    Endpoint* endpoint = key_owners_[i];
    const bool usable = !endpoint->standing.ejected() || endpoint == on_trial;
    const std::pair rank((usable ? 2 : 0) + (was_tried(*endpoint, preference) ? 0 : 1), score);
    if (rank <= best_rank) continue;
    best = endpoint;
    best_rank = rank;
  }
  return *best;
}

}  // namespace fanout::internal
