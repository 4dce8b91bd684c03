#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fanout::internal {

// Where one replica listens.
struct Address {
  std::string name;            // "10.0.0.7:5000", "[::1]:5000", "unix:/run/a.sock".
  std::string socket_address;  // The bytes of a sockaddr.
};

// What a Service's target says.
struct Target {
  enum class Scheme : std::uint8_t { kOther, kHttp, kHttps };

  std::string name;       // For messages.
  std::string authority;  // For the :authority header.
  std::string host;       // For DNS and for the certificate: a name or an IP, without brackets.
  std::uint16_t port = 0;
  std::vector<Address> addresses;  // Empty if `host` must be looked up.
  Scheme scheme = Scheme::kOther;
};

// INVALID_ARGUMENT says what is wrong with `text`.
absl::StatusOr<Target> parse_target(std::string_view text);

// The addresses of the target's host, families interleaved. Blocks. UNAVAILABLE if there are none.
absl::StatusOr<std::vector<Address>> look_up(const Target& target);

}  // namespace fanout::internal
