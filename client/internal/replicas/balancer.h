#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "fanout/client/internal/replicas/endpoint.h"

namespace fanout::internal {

// One method's place in round robin. Each has its own, or a page's methods could fall into step
// with the replicas.
struct Rotation {
  std::size_t next = 0;
  std::size_t left_in_round = 0;
};

// What an attempt would like of its replica.
struct Preference {
  const std::string* hash_key = nullptr;

  // The ids of the replicas that its call has tried, which are avoided unless there are no others.
  std::span<const std::uint64_t> tried = {};

  bool is_read = false;          // Unary, and rescued if it goes wrong on an ejected replica.
  Rotation* rotation = nullptr;  // Its method's. With none, it takes no turn.
};

// Chooses a replica for each attempt.
class Balancer {
 public:
  explicit Balancer(Balancing balancing) : balancing_(balancing) {}

  // `ready` are connected. `key_owners` are those that have not failed to connect.
  void set_replicas(std::span<Endpoint* const> ready, std::span<Endpoint* const> key_owners);

  // Both need a replica that is ready. Those that are not `in_service` get only their trials,
  // unless there are no others. Without a key, the time taken does not depend on the number of
  // replicas.
  Endpoint& choose(std::span<Endpoint* const> in_service, const Preference& preference) const;
  Endpoint& choose_by_key(const Preference& preference) const;

 private:
  Endpoint& choose_again(std::span<Endpoint* const> endpoints, const Preference& preference) const;

  const Balancing balancing_;
  std::vector<Endpoint*> ready_;  // In the order of their turns.
  std::vector<Endpoint*> key_owners_;
  std::vector<std::uint64_t> owner_hashes_;  // Side by side, so that scanning them is quick.
};

}  // namespace fanout::internal
