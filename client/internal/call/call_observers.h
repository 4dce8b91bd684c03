#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <string_view>

#include "fanout/client/internal/call/dispatch.h"
#include "fanout/loop/internal/context.h"
#include "fanout/loop/metadata.h"

namespace fanout::internal {

// Tells a service's interceptors and metrics of one call. With neither, it reads no clock.
class CallObservers {
 public:
  // Lets each interceptor edit `metadata`. Throws what one of them throws.
  void call_starting(Channel& channel, std::string_view method, Context context,
                     Metadata& metadata);

  // How a call ended.
  struct End {
    const Result& own;
    const Result& reply;  // Another call's, if this one took the result of an identical one.
    absl::StatusCode code;
    TimePoint started;
  };

  void call_ended(Channel& channel, const Plan& plan, Context& context, const End& end);

 private:
  std::uint32_t interceptors_passed_ = 0;  // Those whose before() has returned.
};

}  // namespace fanout::internal
