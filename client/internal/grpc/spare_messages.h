#pragma once

#include <google/protobuf/message_lite.h>

#include <cstddef>

#include "fanout/client/internal/wire/attempt.h"

// Reply messages that are kept for the next call. Parsing into a used message allocates nothing,
// since its strings and elements are still there.
namespace fanout::internal::spares {

// A MessageLite to parse `wire_bytes` into. The prototype must be static.
OpaqueReply take_message(const google::protobuf::MessageLite& prototype, std::size_t wire_bytes);

}  // namespace fanout::internal::spares
