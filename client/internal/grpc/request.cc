#include "fanout/client/internal/grpc/request.h"

#include <absl/strings/str_cat.h>

#include <cstdint>

#include "fanout/base/spares.h"
#include "fanout/net/message.h"

namespace fanout::internal {

absl::Status check_required_fields(const google::protobuf::MessageLite& message) {
  if (message.IsInitialized()) return {};
  return absl::InvalidArgumentError(
      absl::StrCat("the request lacks required fields: ", message.InitializationErrorString()));
}

EncodedRequest serialize(const google::protobuf::MessageLite& message, absl::Status status) {
  EncodedRequest request{{}, std::move(status), nullptr};
  if (request.status.ok()) request.status = check_required_fields(message);
  if (!request.status.ok()) return request;
  if (const std::size_t size = message.ByteSizeLong(); size > kLargestMessage) {
    request.status = too_large("request of", size, "protobuf's limit", kLargestMessage);
  } else {
    request.bytes = spares::take_buffer(size);
    request.bytes.resize(size);
    auto* const start = reinterpret_cast<std::uint8_t*>(request.bytes.data());
    static_cast<void>(message.SerializeWithCachedSizesToArray(start));
  }
  return request;
}

}  // namespace fanout::internal
