#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <memory>
#include <source_location>
#include <string_view>
#include <utility>

#include "fanout/client/internal/call/call_spec.h"
#include "fanout/loop/metadata.h"

// Where Service's templates end and the compiled client begins.
namespace fanout::internal {

class StreamCall;

// A gRPC method without its types, and the line that calls it.
struct GrpcMethod {
  std::string_view path;
  CallShape shape;
  Effects effects;
  const google::protobuf::MessageLite* reply_prototype;
  std::source_location origin;
  std::shared_ptr<const void> owner;  // Of path and prototype, unless they are static.
};

template <class M>
GrpcMethod describe(const M& method, const std::source_location& origin) {
  return {method.path(), M::kShape, method.effects(), &M::Reply::default_instance(),
          origin,        nullptr};
}

Handle start_call(const Binding& binding, const GrpcMethod& method, EncodedRequest&& request);
void start_detached_call(const Binding& binding, const GrpcMethod& method,
                         EncodedRequest&& request);
Handle start_stream(const Binding& binding, const GrpcMethod& method, EncodedRequest&& request);

// The user's end of a streaming call, apart from the messages' types: see stream.h. Dropping the
// call's last handle is what cancels it.
class StreamHandle {
 public:
  explicit StreamHandle(Handle call) : call_(std::move(call)) {}
  StreamHandle(StreamHandle&&) = default;
  StreamHandle& operator=(StreamHandle&&) = default;
  ~StreamHandle() = default;

  bool read(google::protobuf::MessageLite& reply) const;
  bool write(const google::protobuf::MessageLite& request, WriteOptions options) const;
  void close_writes() const;
  Handle finish();

  Metadata headers() const;
  Metadata trailers() const;
  absl::Status status(std::source_location place) const;
  void cancel() const { call_->cancel(); }

 private:
  StreamCall& call() const;

  Handle call_;
};

}  // namespace fanout::internal
