#pragma once

#include <absl/status/status.h>

#include <string_view>

#include "fanout/loop/clock.h"
#include "fanout/loop/metadata.h"

namespace fanout {

namespace internal {

struct Uncopyable {
  Uncopyable() = default;
  Uncopyable(const Uncopyable&) = delete;
  Uncopyable& operator=(const Uncopyable&) = delete;
};

}  // namespace internal

// How a call ended. It refers to the call, and is valid only during Interceptor::after.
struct CallSummary {
  std::string_view method;  // "/pkg.Service/Method".
  std::string_view peer;
  const absl::Status& status;
  const Metadata& headers;
  const Metadata& trailers;
  Duration elapsed;
  int attempts;

  // Forbids a copy, which would outlive what it refers to.
  [[no_unique_address]] internal::Uncopyable uncopyable = {};
};

// Sees every call of a service once, however many attempts it takes. The functions run on the
// call's loop with the caller's Locals, perhaps on several loops at once, and may not wait.
class Interceptor {
 public:
  virtual ~Interceptor() = default;

  // In the order of ServiceOptions::interceptors. Throwing fails the call without sending it.
  virtual void before(std::string_view /*method*/, Metadata& /*metadata*/) {}

  // In reverse order, on each interceptor whose before() returned. What it throws is logged.
  virtual void after(const CallSummary& /*call*/) {}
};

}  // namespace fanout
