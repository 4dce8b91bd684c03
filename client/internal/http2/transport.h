#pragma once

#include <memory>

#include "fanout/client/internal/wire/transport.h"

// http2/ is the transport that speaks HTTP/2 through nghttp2, on the loop itself.
namespace fanout::internal {

struct Http2Options;

// Each transport keeps the connections to one replica, and queues attempts until one has room.
TransportFactory http2_transports(std::shared_ptr<const Http2Options> shared);

}  // namespace fanout::internal
