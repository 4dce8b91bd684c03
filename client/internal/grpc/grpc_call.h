#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "fanout/client/internal/call/call.h"
#include "fanout/client/internal/grpc/messages.h"
#include "fanout/client/internal/grpc/start.h"

namespace fanout::internal {

// Keeps a dynamic method's path and prototype. It is the first base of a call, so that it is the
// last to go.
struct MethodOwner {
  std::shared_ptr<const void> owner;
};

// A gRPC call. By itself it is unary.
class GrpcCall : MethodOwner, public Call, protected GrpcRequest {
 public:
  GrpcCall(const Binding& binding, const GrpcMethod& method, EncodedRequest&& request,
           Attachment attachment);

 protected:
  Outgoing next_outgoing() override { return {encoded().bytes, true}; }

 private:
  OpaqueRequest& request() final { return *this; }
  std::span<const std::byte> footprint() const final { return std::as_bytes(std::span(this, 1)); }
};

}  // namespace fanout::internal
