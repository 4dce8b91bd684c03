#pragma once

#include <string>
#include <vector>

namespace fanout {

// Finds a service's replicas in a discovery system.
class Resolver {
 public:
  virtual ~Resolver() = default;

  // Returns a target for each replica of `name`, which is what the Service was made with: for
  // example "10.0.0.7:5000" or "unix:/run/profile.sock". It runs as a coroutine on each loop that
  // uses the service, with 10 s to finish, so it may wait and make calls but must not block. If it
  // throws or finds nothing, the replicas that it found before stay in use.
  virtual std::vector<std::string> resolve(const std::string& name) = 0;
};

}  // namespace fanout
