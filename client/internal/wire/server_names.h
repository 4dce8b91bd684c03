#pragma once

#include <string>

#include "fanout/client/internal/wire/target.h"
#include "fanout/client/service_options.h"
#include "fanout/net/address.h"

namespace fanout::internal {

// The names by which a client addresses a service's replicas. They all share the target's, unless
// the target is a list of IP addresses: then each goes by its own.
class ServerNames {
 public:
  // Throws Error(INVALID_ARGUMENT) if ServiceOptions::authority cannot be sent.
  ServerNames(const Target& target, const ServiceOptions& options);

  // What the replica's certificate must show.
  std::string host_of(const Address& address) const;

  // For the :authority or Host header.
  std::string authority_of(const Address& address) const;

 private:
  // Each is empty if it comes from the address.
  std::string host_;
  std::string authority_;
};

}  // namespace fanout::internal
