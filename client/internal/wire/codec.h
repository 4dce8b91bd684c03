#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/client/call_options.h"
#include "fanout/net/message.h"

namespace fanout::internal {

// One message as it came off the wire.
struct WireMessage {
  enum class Format : std::uint8_t { kProtobuf, kJson };

  std::string_view bytes;
  Compression compression = Compression::kNone;
  Format format = Format::kProtobuf;
};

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
