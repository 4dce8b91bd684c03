#include "fanout/client/internal/request/request.h"

#include <absl/strings/str_cat.h>

#include <cstdint>

#include "fanout/base/spares.h"
#include "fanout/client/internal/wire/codec.h"

namespace fanout::internal {

Request serialize(const google::protobuf::MessageLite& message, absl::Status status) {
  Request request{{}, std::move(status), nullptr};
  if (!request.status.ok()) return request;
  if (!message.IsInitialized()) {
    request.status = absl::InvalidArgumentError(
        absl::StrCat("the request lacks required fields: ", message.InitializationErrorString()));
  } else if (const std::size_t size = message.ByteSizeLong(); size > kLargestMessage) {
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
