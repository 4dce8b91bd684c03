#pragma once

#include <memory>

#include "fanout/client/internal/config/config.h"
#include "fanout/client/internal/wire/transport.h"

namespace fanout::internal {

// Follows one replica's grpc.health.v1.Health/Watch for as long as its transport is ready, as
// gRFC A17 lays down. The call has the service's metadata and credentials, but passes no
// interceptor.
std::unique_ptr<HealthCheck> watch_health(Scheduler& loop, Transport& transport,
                                          const Config& config, Callback changed);

}  // namespace fanout::internal
