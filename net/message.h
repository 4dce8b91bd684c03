#pragma once

#include <absl/status/status.h>

#include <climits>
#include <cstddef>
#include <string_view>

// The sizes of messages and of their metadata, and messages that come in pieces.
namespace fanout::internal {

// The most that Protocol Buffers can handle.
inline constexpr std::size_t kLargestMessage = INT_MAX;

// What an entry counts towards max_metadata_bytes, as in HTTP/2.
inline std::size_t entry_bytes(std::string_view key, std::string_view value) {
  return key.size() + value.size() + 32;
}

// Where the bytes of one message go as they arrive, if they are not to be joined.
class PieceSink {
 public:
  // `piece` need not outlast the call.
  virtual absl::Status take(std::string_view piece) = 0;

 protected:
  ~PieceSink() = default;
};

// RESOURCE_EXHAUSTED: "reply of 5242880 bytes exceeds max_receive_bytes (4194304)".
absl::Status too_large(std::string_view what, std::size_t size, std::string_view option,
                       std::size_t limit);

}  // namespace fanout::internal
