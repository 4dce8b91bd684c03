#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <string_view>

#include "fanout/loop/metadata.h"

namespace fanout::internal {

inline bool is_binary_key(std::string_view key) { return key.ends_with("-bin"); }

// What an entry counts towards max_metadata_bytes, as in HTTP/2.
inline std::size_t entry_bytes(std::string_view key, std::string_view value) {
  return key.size() + value.size() + 32;
}

// Whether gRPC lets a client send `metadata`. An error names the key, and never shows a value.
absl::Status check_request_metadata(const Metadata& metadata, std::size_t max_metadata_bytes);

}  // namespace fanout::internal
