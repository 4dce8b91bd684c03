#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <climits>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/client/call_options.h"

namespace fanout::internal {

// The most that Protocol Buffers can handle.
inline constexpr std::size_t kLargestMessage = INT_MAX;

// One message as it came off the wire.
struct WireMessage {
  enum class Format : std::uint8_t { kProtobuf, kJson };

  std::string_view bytes;
  Compression compression = Compression::kNone;
  Format format = Format::kProtobuf;
};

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

// Decompresses and parses `message` into `reply`, which is cleared first.
absl::Status parse_reply(WireMessage message, std::size_t max_receive_bytes,
                         google::protobuf::MessageLite& reply);

// Whether `reply` is valid, given what protobuf's partial parse of it returned.
absl::Status check_parsed(bool parsed, const google::protobuf::MessageLite& reply);

// The value of grpc-encoding.
std::string_view encoding_name(Compression compression);
std::optional<Compression> encoding_named(std::string_view name);

std::string compress(std::string_view bytes, Compression compression);

}  // namespace fanout::internal
