#pragma once

#include <absl/status/status.h>

#include <memory>
#include <optional>
#include <string_view>

#include "fanout/client/internal/config/settings.h"
#include "fanout/client/internal/wire/request_metadata.h"
#include "fanout/client/internal/wire/transport.h"
#include "fanout/client/service_options.h"

// The config folder checks a service's options, reads a service config into them, and works out
// what holds for each method.
namespace fanout::internal {

struct Config;

// Asks one replica whether it serves, for as long as its transport is ready.
class HealthCheck {
 public:
  virtual ~HealthCheck() = default;

  // To be called when the transport's state has changed.
  virtual void follow_transport() = 0;

  // OK if the replica serves. Nothing while its answer is awaited.
  virtual const std::optional<absl::Status>& verdict() const = 0;
};

// What the engine must ask of a protocol, apart from carrying attempts.
struct ProtocolRules {
  // The key of ServiceOptions::methods that is for all the methods like `path`. Empty if none is.
  std::string_view (*group_of)(std::string_view path);

  MetadataRule metadata_rule;

  // Null if the protocol has no health check. `changed` is to run after each change of verdict.
  std::unique_ptr<HealthCheck> (*check_health)(Scheduler& loop, Transport& transport,
                                               const Config& config, Callback changed);
};

// All that is fixed about a service. Loops share it.
struct Config {
  MethodSettings settings_of(std::string_view path) const {
    return {path, protocol.group_of(path), options, service_config};
  }

  ProtocolRules protocol;
  Backend backend;
  ServiceOptions options;  // Each key of its `methods` is a path, or a group of them.
  OptionsByPath service_config;
};

}  // namespace fanout::internal
