#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include "fanout/client/call_options.h"
#include "fanout/client/internal/call/dispatch.h"
#include "fanout/client/internal/call/start.h"

// The steps that fill in a Plan. In each, `own` is the options from with(), or null.
namespace fanout::internal {

// Sets all that the method and the options decide, but for the deadline and the next two.
void make_plan(Plan& plan, MethodState& method, const CallSpec& spec, const CallOptions* own);

// Merges the metadata of the service, the scope and the call. `intercept`, which runs the
// service's interceptors, then has the last word.
absl::Status add_metadata(Head& head, Channel& channel, const MethodSettings& settings,
                          const CallOptions* own, const Context& context,
                          absl::FunctionRef<void(Metadata&)> intercept);

// Says where credentials come from, if the call has any. Each attempt fetches its own.
absl::Status add_credentials(Head& head, const Channel& channel, const MethodSettings& settings,
                             const CallOptions* own, const Context& context);

}  // namespace fanout::internal
