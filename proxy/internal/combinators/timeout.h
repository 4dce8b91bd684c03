#pragma once

#include <source_location>

#include "fanout/loop/clock.h"
#include "fanout/proxy/internal/state.h"

namespace fanout::internal {

// Settles as `source` does, or with DEADLINE_EXCEEDED after `limit`.
Handle with_timeout(Handle source, Duration limit, const std::source_location& origin);

}  // namespace fanout::internal
