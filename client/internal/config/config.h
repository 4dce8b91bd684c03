#pragma once

#include "fanout/client/internal/config/settings.h"
#include "fanout/client/internal/wire/transport.h"
#include "fanout/client/service_options.h"

// The config folder checks a service's options, reads gRPC's JSON into them, and works out what
// holds for each method.
namespace fanout::internal {

// All that is fixed about a service. Loops share it.
struct Config {
  Backend backend;
  ServiceOptions options;
  OptionsByPath service_config;
};

}  // namespace fanout::internal
