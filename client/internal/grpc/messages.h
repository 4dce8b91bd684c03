#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "fanout/client/internal/grpc/codec.h"
#include "fanout/client/internal/wire/attempt.h"

// gRPC's side of an attempt, for each transport that carries one.
namespace fanout::internal {

// What an attempt has to send next.
struct Outgoing {
  std::optional<std::string_view> message;  // Valid until the next is asked for, or the end.
  bool last = false;                        // Nothing will follow.
  bool compress = true;                     // If the head asks for it.
};

// A gRPC call, as its transports see it.
class GrpcRequest : public OpaqueRequest {
 public:
  static GrpcRequest& of(Attempt& attempt) { return static_cast<GrpcRequest&>(attempt.request()); }

  // Each attempt asks from the beginning. With no message and not last, it asks again after
  // Exchange::resume_sending().
  virtual Outgoing next_outgoing() = 0;

  // Only if replies stream.
  virtual void headers_received(const Metadata& /*headers*/) {}
  virtual absl::Status message_received(WireMessage /*message*/) { return {}; }

  // The memory that a reply will touch, for prefetching.
  virtual std::span<const std::byte> footprint() const { return {}; }

  const google::protobuf::MessageLite* reply_prototype = nullptr;  // Null if replies stream.
  bool static_prototype = true;

 protected:
  ~GrpcRequest() = default;
};

Outgoing next_message(Attempt& attempt);

// Not for a reply of trailers only, which alone may be retried.
void deliver_headers(Attempt& attempt, Metadata headers);

// After an error, the attempt must end with unreadable_reply().
absl::Status deliver_message(Attempt& attempt, WireMessage message);

// How the attempt ends, given the server's status and trailers.
Outcome conclude(Attempt& attempt, absl::Status status, Metadata trailers);

}  // namespace fanout::internal
