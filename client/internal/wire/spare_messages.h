#pragma once

#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <memory>

// Reply messages that are kept for the next call. Parsing into a used message allocates nothing,
// since its strings and elements are still there.
namespace fanout::internal::spares {

class SpareMessage;

struct MessageReturn {
  void operator()(google::protobuf::MessageLite* message) const;

  SpareMessage* spare = nullptr;  // Null if the message is just to be deleted.
};
using MessagePtr = std::unique_ptr<google::protobuf::MessageLite, MessageReturn>;

// A message to parse `wire_bytes` into. The prototype must be static.
MessagePtr take_message(const google::protobuf::MessageLite& prototype, std::size_t wire_bytes);

}  // namespace fanout::internal::spares
