#pragma once

#include "fanout/loop/internal/scope_state.h"
#include "fanout/proxy/internal/failure.h"

namespace fanout::internal {

// Whether `failure` stands for the cancellation of `scope`, and not for any fault of the work.
// Either may be null.
inline bool was_cancelled_with(const ScopeState* scope, const FailurePtr& failure) {
  return code_of(failure) == absl::StatusCode::kCancelled && scope != nullptr && scope->cancelled();
}

}  // namespace fanout::internal
