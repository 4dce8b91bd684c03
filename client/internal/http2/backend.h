#pragma once

#include <string_view>

#include "fanout/client/internal/wire/transport.h"
#include "fanout/client/service_options.h"

namespace fanout::internal {

// What `text` means for a service with these options. Throws Error(INVALID_ARGUMENT).
Target read_target(std::string_view text, const ServiceOptions& options);

// gRPC over nghttp2, on the loop itself. Throws Error(INVALID_ARGUMENT) for a bad target or an
// unusable certificate file.
Backend http2_backend(std::string_view target, const ServiceOptions& options);

}  // namespace fanout::internal
