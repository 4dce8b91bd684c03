#include "fanout/client/internal/grpc/codec.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string>
#include <utility>

#include "fanout/client/internal/wire/content_encoding.h"

namespace fanout::internal {

absl::Status parse_reply(WireMessage message, std::size_t max_receive_bytes,
                         google::protobuf::MessageLite& reply) {
  const std::size_t limit = std::min(max_receive_bytes, kLargestMessage);
  if (message.bytes.size() > limit) {
    return too_large("reply of", message.bytes.size(), "max_receive_bytes", limit);
  }
  std::string plain;
  if (message.compression != Compression::kNone) {
    absl::StatusOr<std::string> whole = decompress_reply(message.bytes, message.compression, limit);
    if (!whole.ok()) return whole.status();
    plain = *std::move(whole);
    message.bytes = plain;
  }
  return check_parsed(
      reply.ParsePartialFromArray(message.bytes.data(), static_cast<int>(message.bytes.size())),
      reply);
}

absl::Status check_parsed(bool parsed, const google::protobuf::MessageLite& reply) {
  if (parsed && reply.IsInitialized()) return {};
  return absl::InternalError(absl::StrCat("the reply is not a valid ", reply.GetTypeName()));
}

}  // namespace fanout::internal
