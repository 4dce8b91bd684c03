#pragma once

#include <source_location>

#include "fanout/client/internal/call/call_spec.h"

namespace fanout::internal {

// Service::connect().
Handle warm_up(const Binding& binding, const std::source_location& origin);

}  // namespace fanout::internal
