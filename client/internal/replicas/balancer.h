#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fanout/client/internal/replicas/endpoint.h"

namespace fanout::internal {

// What an attempt would like of its replica.
struct Preference {
  const std::string* hash_key = nullptr;

  // The ids of the replicas that its call has tried, which are avoided unless there are no others.
  std::span<const std::uint64_t> tried;
};

// Chooses a replica for each attempt.
class Balancer {
 public:
  explicit Balancer(Balancing balancing);

  // Chooses among `endpoints`, which may not be empty, in a time that does not depend on their
  // number.
  Endpoint& choose(std::span<Endpoint* const> endpoints, const Preference& preference);

  // For a preference with a key: chooses among the endpoints last set, which may not be empty.
  // Ejected ones are avoided, other than `on_trial`.
  void set_key_owners(std::span<Endpoint* const> endpoints);
  Endpoint& choose_by_key(const Preference& preference, const Endpoint* on_trial) const;

 private:
  Endpoint& choose_again(std::span<Endpoint* const> endpoints, const Preference& preference) const;

  const Balancing balancing_;
  std::size_t turn_;
  std::vector<Endpoint*> key_owners_;
  std::vector<std::uint64_t> owner_hashes_;  // Side by side, so that scanning them is quick.
};

}  // namespace fanout::internal
