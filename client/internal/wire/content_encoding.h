#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/client/call_options.h"

namespace fanout::internal {

// "identity", "gzip" or "deflate".
std::string_view encoding_name(Compression compression);
std::optional<Compression> encoding_named(std::string_view name);

// For these two `compression` is not kNone.
std::string compress(std::string_view bytes, Compression compression);

// RESOURCE_EXHAUSTED if the reply would pass the limit, and INTERNAL if it is corrupt.
absl::StatusOr<std::string> decompress_reply(std::string_view bytes, Compression compression,
                                             std::size_t max_receive_bytes);

}  // namespace fanout::internal
