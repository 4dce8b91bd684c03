#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "fanout/client/http_message.h"
#include "fanout/loop/clock.h"
#include "fanout/loop/metadata.h"

namespace fanout {

namespace internal {
class FakeServer;
}

namespace testing {

// One attempt, as a FakeService saw it.
struct CallRecord {
  std::string method;  // "/pkg.Service/Method", or "GET /boxes/{}".
  Metadata metadata;   // Credentials included.
  std::size_t replica = 0;
  int previous_attempts = 0;
  TimePoint started;
  TimePoint deadline;
  std::vector<std::string> requests;   // Serialised.
  std::optional<absl::Status> status;  // Once it has ended. CANCELLED if the client gave up.
  std::optional<HttpRequest> http;     // In place of `requests`, for a FakeHttpService.
};

// The server's side of an attempt, for its handler.
class FakeCall {
 public:
  virtual const Metadata& metadata() const = 0;
  virtual std::size_t replica() const = 0;  // From 0.

  // Begins the reply, after which the client no longer retries. The first message does so too.
  virtual void send_headers(Metadata headers) = 0;

  // Sent when the handler returns or throws.
  virtual Metadata& trailers() = 0;

  // These may suspend. read() is false once the client has sent all.
  virtual bool read(google::protobuf::MessageLite& request) = 0;
  virtual void write(const google::protobuf::MessageLite& reply) = 0;

 protected:
  ~FakeCall() = default;
};

// The messages of a FakeCall, with their types.
template <class Request, class Reply>
class FakeStream {
 public:
  explicit FakeStream(FakeCall& call) : call_(call) {}

  std::optional<Request> read() {
    Request request;
    return call_.read(request) ? std::optional(std::move(request)) : std::nullopt;
  }
  void write(const Reply& reply) { call_.write(reply); }

 private:
  FakeCall& call_;
};

}  // namespace testing
}  // namespace fanout
