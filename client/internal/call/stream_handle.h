#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <utility>

#include "fanout/client/call_options.h"
#include "fanout/loop/metadata.h"
#include "fanout/proxy/internal/state.h"

namespace fanout::internal {

class StreamCall;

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
