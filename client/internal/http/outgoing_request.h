#pragma once

#include <string>

#include "fanout/client/internal/call/call_spec.h"
#include "fanout/client/internal/http/json_body.h"
#include "fanout/client/internal/wire/attempt.h"

// http/ is the HTTP protocol: a call's URL and header fields, the meaning of a reply, and the
// transports for both versions.
namespace fanout::internal {

// An HTTP call, as its transports see it.
struct OutgoingRequest : OpaqueRequest {
  static const OutgoingRequest& of(Attempt& attempt) {
    return static_cast<OutgoingRequest&>(attempt.request());
  }

  explicit OutgoingRequest(const EncodedRequest& request)
      : target(request.subject), body(request.bytes) {}

  std::string method;
  Effects effects = Effects::kSideEffects;  // Of the method.
  const std::string& target;                // Valid. It follows the service's base path.
  const std::string& body;
  bool sends_json = false;

  // What the caller gets: the whole HttpReply whatever its status, or else its JSON, or else
  // nothing.
  bool wants_whole_reply = false;
  JsonDecoder decode = nullptr;
};

}  // namespace fanout::internal
