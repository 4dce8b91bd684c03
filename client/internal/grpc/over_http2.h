#pragma once

#include "fanout/client/internal/http2/transport.h"

namespace fanout::internal {

extern const Http2Dialect kGrpcOverHttp2;

}  // namespace fanout::internal
