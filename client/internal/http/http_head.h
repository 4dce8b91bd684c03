#pragma once

// What HTTP backends have in common, whichever version they speak: a call's URL, its header fields,
// and the meaning of a reply. http1/ and http2/ put these on the wire.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "fanout/client/method.h"

namespace fanout::internal {

// What an HTTP call has in its Head, beside what every call has.
struct HttpHead {
  // What the caller does with the body of a successful reply.
  enum class Wants : std::uint8_t { kJson, kBytes, kNothing };

  std::string method = {};
  Effects effects = Effects::kSideEffects;  // Of the method.
  std::string target = {};                  // Valid. It follows the service's base path.
  std::string_view content_type = {};       // Static, or empty.
  Wants wants = Wants::kJson;
};

// Whether `name` is that of an HTTP call, such as "GET /boxes/{}", and not a gRPC method's.
inline bool is_http_call_name(std::string_view name) {
  const std::size_t end = name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (end == 0 || end == std::string_view::npos || name[end] != ' ') return false;
  const std::string_view pattern = name.substr(end + 1);
  return pattern.empty() || pattern == "*" || pattern.front() == '/' || pattern.front() == '?';
}

// A reply's headers have its status first, under this name, as in HTTP/2.
inline constexpr std::string_view kStatusKey = ":status";

}  // namespace fanout::internal
