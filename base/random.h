#pragma once

#include <absl/random/random.h>

namespace fanout::internal {

// For jitter, sampling and ids, and never for secrets.
inline absl::InsecureBitGen& random_bits() {
  thread_local absl::InsecureBitGen generator;
  return generator;
}

}  // namespace fanout::internal
