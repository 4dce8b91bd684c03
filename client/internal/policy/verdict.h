#pragma once

#include <cstdint>

// The policy folder holds the rules by which calls are repeated, limited and refused. Each is a
// small class that knows nothing of replicas or transports; Dispatch applies them.
namespace fanout::internal {

// What the end of a call or an attempt says about the server.
enum class Verdict : std::uint8_t {
  kAnswered,   // It works, though it may have refused the request.
  kFailed,     // It is unwell, or the way to it is.
  kAbandoned,  // The caller stopped waiting, so it is no quicker than that.
  kOutrun,     // Likewise, because another attempt of the same call was answered.
  kNone,       // Nothing.
};

}  // namespace fanout::internal
