#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "fanout/client/internal/replicas/endpoint.h"

namespace fanout::internal {

// What an attempt would like of its replica.
struct Preference {
  const std::string* hash_key = nullptr;

  // Replicas that its call has tried. They are only compared, and may be gone.
  std::span<const Endpoint* const> tried;
};

// Chooses a replica for each attempt. It avoids those that are ejected or have been tried, unless
// there are no others.
class Balancer {
 public:
  explicit Balancer(Balancing balancing);

  // Chooses among `endpoints`, which may not be empty.
  Endpoint& choose(std::span<Endpoint* const> endpoints, const Preference& preference);

 private:
  std::span<Endpoint* const> eligible(std::span<Endpoint* const> endpoints,
                                      const Preference& preference);

  const Balancing balancing_;
  std::size_t turn_;
  std::vector<Endpoint*> eligible_;
};

}  // namespace fanout::internal
