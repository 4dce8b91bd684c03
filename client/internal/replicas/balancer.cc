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

// An ejected replica takes only a first attempt, as a trial. One that cannot be rescued must also
// wait until nothing is stuck there.
bool takes(const Endpoint& endpoint, const Preference& preference) {
  if (!endpoint.standing.ejected()) return true;
  return preference.tried.empty() && (preference.is_read || endpoint.late_attempts == 0) &&
         endpoint.standing.trial_is_due(preference.is_read);
}

// Each round visits every replica once, and starts at a random one. So a page that calls one method
// several times does not send the same one of those calls to the same replica each time.
Endpoint& next_in_turn(Endpoints endpoints, Rotation& rotation) {
  if (rotation.left_in_round == 0) rotation = {random_below(endpoints.size()), endpoints.size()};
  if (rotation.next >= endpoints.size()) rotation.next = 0;
  --rotation.left_in_round;
  return *endpoints[rotation.next++];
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
  // Failures count only once the method has worked elsewhere, so somebody else must be asked.
  if (better->trouble > worse->trouble) return *endpoints[first];
  if (worse->late_attempts == 0 && worse->latency.passed_over_too_long()) return *worse;
  better->latency.chosen();
  return *better;
}

// Less is better: nothing late, no trouble since its last answer, and that answer recent.
auto doubt_about(const Endpoint& endpoint) {
  return std::tuple(endpoint.late_attempts > 0, endpoint.trouble > 0,
                    -static_cast<std::int64_t>(endpoint.last_answer));
}

// The finaliser of SplitMix64.
std::uint64_t mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace

void Balancer::set_replicas(Endpoints ready, Endpoints key_owners) {
  // Neighbours in the list often share a zone and its troubles, so they do not follow each other.
  ready_.assign(ready.begin(), ready.end());
  std::ranges::sort(ready_, {}, [](const Endpoint* endpoint) { return mix(endpoint->hash()); });
  key_owners_.assign(key_owners.begin(), key_owners.end());
  owner_hashes_.clear();
  for (const Endpoint* endpoint : key_owners) owner_hashes_.push_back(endpoint->hash());
}

Endpoint& Balancer::choose(Endpoints in_service, const Preference& preference) const {
  if (ready_.size() == 1) return *ready_.front();
  const Endpoints usable = in_service.empty() ? Endpoints(ready_) : in_service;
  if (!preference.tried.empty() || preference.rotation == nullptr) {
    return choose_again(usable, preference);
  }
  if (balancing_ == Balancing::kPowerOfTwoChoices) {
    if (usable.size() < ready_.size()) {
      Endpoint& any = *ready_[random_below(ready_.size())];
      if (any.standing.ejected() && takes(any, preference)) return any;
    }
    return usable.size() == 1 ? *usable.front() : better_of_two(usable);
  }
  while (true) {
    Endpoint& next = next_in_turn(ready_, *preference.rotation);
    if (takes(next, preference) || in_service.empty()) return next;
  }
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

// Rendezvous hashing: the key goes to the replica with which it scores highest, so when a replica
// comes or goes, only its own keys move.
Endpoint& Balancer::choose_by_key(const Preference& preference) const {
  constexpr int kFullySuitable = 3;
  const std::uint64_t key_hash = stable_hash(*preference.hash_key);
  Endpoint* best = nullptr;
  std::pair<int, std::uint64_t> best_rank(-1, 0);
  for (std::size_t i = 0; i < owner_hashes_.size(); ++i) {
    const std::uint64_t score = mix(key_hash ^ owner_hashes_[i]);
    if (best_rank.first == kFullySuitable && score <= best_rank.second) continue;
    Endpoint* endpoint = key_owners_[i];
    const bool usable = takes(*endpoint, preference);
    const std::pair rank((usable ? 2 : 0) + (was_tried(*endpoint, preference) ? 0 : 1), score);
    if (rank <= best_rank) continue;
    best = endpoint;
    best_rank = rank;
  }
  return *best;
}

}  // namespace fanout::internal
