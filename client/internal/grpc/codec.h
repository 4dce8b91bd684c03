#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <string_view>

#include "fanout/client/call_options.h"
#include "fanout/net/message.h"

namespace fanout::internal {

// One message as it came off the wire.
struct WireMessage {
  std::string_view bytes;
  Compression compression = Compression::kNone;
};

// Decompresses and parses `message` into `reply`, which is cleared first.
absl::Status parse_reply(WireMessage message, std::size_t max_receive_bytes,
                         google::protobuf::MessageLite& reply);

// Whether `reply` is valid, given what protobuf's partial parse of it returned.
absl::Status check_parsed(bool parsed, const google::protobuf::MessageLite& reply);

}  // namespace fanout::internal
