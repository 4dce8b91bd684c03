#include "fanout/client/internal/replicas/balancer.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "fanout/client/internal/policy/backoff.h"

namespace fanout::internal {
namespace {

using Endpoints = std::span<Endpoint* const>;

// Rendezvous hashing: when a replica comes or goes, only its own keys move.
Endpoint& by_key(Endpoints endpoints, const std::string& key) {
  const std::uint64_t key_hash = stable_hash(key);
  return **std::ranges::max_element(endpoints, {}, [&](const Endpoint* endpoint) {
    std::uint64_t x = key_hash ^ endpoint->hash();  // Mixed as SplitMix64 does.
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  });
}

// The cost is latency squared times load. A page is as slow as its slowest call, so a burst should
// not spill over to a replica that is many times slower.
Endpoint& better_of_two(Endpoints endpoints) {
  const std::size_t first = absl::Uniform<std::size_t>(random_bits(), 0, endpoints.size());
  const std::size_t step = absl::Uniform<std::size_t>(random_bits(), 1, endpoints.size());
  Endpoint& a = *endpoints[first];
  Endpoint& b = *endpoints[(first + step) % endpoints.size()];
  double log_ratio =
      std::log(static_cast<double>(a.in_flight() + 1) / static_cast<double>(b.in_flight() + 1));
  const TimePoint time = now();
  const std::optional<double> latency_a = a.log_latency(time);
  const std::optional<double> latency_b = b.log_latency(time);
  if (latency_a && latency_b) log_ratio += 2 * (*latency_a - *latency_b);
  return log_ratio <= 0 ? a : b;
}

}  // namespace

// Processes that start together should not all begin with the same replica.
Balancer::Balancer(Balancing balancing)
    : balancing_(balancing), turn_(absl::Uniform<std::uint16_t>(random_bits())) {}

Endpoint& Balancer::choose(Endpoints endpoints, const Preference& preference) {
  endpoints = eligible(endpoints, preference);
  if (endpoints.size() == 1) return *endpoints.front();
  if (preference.hash_key != nullptr) return by_key(endpoints, *preference.hash_key);
  if (balancing_ == Balancing::kPowerOfTwoChoices) return better_of_two(endpoints);
  // A retry takes no turn, or a failing replica would get every first attempt.
  if (!preference.tried.empty()) {
    return *endpoints[absl::Uniform<std::size_t>(random_bits(), 0, endpoints.size())];
  }
  return *endpoints[turn_++ % endpoints.size()];
}

Endpoints Balancer::eligible(Endpoints endpoints, const Preference& preference) {
  if (endpoints.size() == 1) return endpoints;
  const auto untried = [&](const Endpoint* e) {
    return std::ranges::count(preference.tried, e) == 0;
  };
  eligible_.clear();
  for (Endpoint* const& endpoint : endpoints) {
    if (!untried(endpoint)) continue;
    if (!endpoint->ejection().open()) {
      eligible_.push_back(endpoint);
    } else if (preference.tried.empty() &&
               (preference.hash_key == nullptr ||
                &by_key(endpoints, *preference.hash_key) == endpoint) &&
               endpoint->ejection().take_probe()) {
      return {&endpoint, 1};
    }
  }
  if (eligible_.empty()) {
    std::ranges::copy_if(endpoints, std::back_inserter(eligible_),
                         [](Endpoint* e) { return !e->ejection().open(); });
  }
  if (eligible_.empty()) std::ranges::copy_if(endpoints, std::back_inserter(eligible_), untried);
  return eligible_.empty() ? endpoints : eligible_;
}

}  // namespace fanout::internal
