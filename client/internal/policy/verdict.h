#pragma once

#include <absl/status/status.h>

#include <cstdint>

#include "fanout/client/method.h"

// The policy folder holds the rules by which calls are repeated, limited and refused. Each is a
// small class that knows nothing of replicas or transports; Dispatch applies them.
namespace fanout::internal {

// What the end of a call or an attempt says about the server.
enum class Verdict : std::uint8_t {
  kAnswered,   // It works, though it may have refused the request.
  kFailed,     // It is unwell, or the way to it is.
  kAbandoned,  // The caller stopped waiting, so it is no quicker than that.
  kNone,       // Nothing.
};

inline Verdict verdict_of(absl::StatusCode code, CallShape shape) {
  using enum absl::StatusCode;
  switch (code) {
    case kDeadlineExceeded:
      // A deadline is the usual end of a stream that watches for events.
      return shape == CallShape::kUnary ? Verdict::kFailed : Verdict::kNone;
    case kUnavailable:
    case kInternal:
    case kUnknown:
    case kResourceExhausted:
    case kDataLoss:
      return Verdict::kFailed;
    case kCancelled:
      return Verdict::kAbandoned;
    default:
      return Verdict::kAnswered;
  }
}

}  // namespace fanout::internal
