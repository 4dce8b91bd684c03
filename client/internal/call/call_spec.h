#pragma once

#include <absl/status/status.h>

#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/client/call_options.h"
#include "fanout/client/method.h"
#include "fanout/proxy/internal/state.h"

// What a protocol's templates give the compiled client, to start a call.
namespace fanout::internal {

class ChannelSet;

// All that a service is.
struct Binding {
  std::shared_ptr<ChannelSet> channels;
  std::shared_ptr<const CallOptions> options;  // From with(), or null.
};

// A method without its types, and the line that calls it. The texts last as long as the call.
struct CallSpec {
  std::string_view path;  // For options, interceptors and credentials.
  std::string_view name;  // For errors, traces and metrics.
  CallShape shape;
  Effects effects;
  const void* reply_type;  // Calls can share a result only if they agree on this.
  std::source_location origin;
};

// Fills the places of the arguments that a call does not have.
struct NoArgument {};

struct EncodedRequest;

// A request with arguments that are proxies.
class DeferredRequest {
 public:
  virtual ~DeferredRequest() = default;
  virtual std::vector<Handle> arguments() const = 0;

  // Once all of those have succeeded.
  virtual EncodedRequest complete() = 0;
};

// A call's arguments as its protocol has encoded them, or why it could not, or how it will later.
// The engine only measures and compares them.
struct EncodedRequest {
  std::string bytes = {};
  absl::Status status = {};
  std::unique_ptr<DeferredRequest> deferred = {};
  std::string subject = {};  // What the method is applied to, if that is not among the bytes.
};

}  // namespace fanout::internal
