#pragma once

#include <string>

namespace fanout::internal {

// Where a server listens.
struct Address {
  std::string name;            // "10.0.0.7:5000", "[::1]:5000", "unix:/run/a.sock".
  std::string socket_address;  // The bytes of a sockaddr.
};

}  // namespace fanout::internal
