#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include "fanout/client/call_options.h"
#include "fanout/client/internal/call/call_spec.h"
#include "fanout/client/internal/call/dispatch.h"

// The steps that fill in a Plan. In each, `own` is the options from with(), or null.
namespace fanout::internal {

// Sets all that the method and the options decide, but for the deadline, the metadata and the
// credentials.
void make_plan(Plan& plan, MethodState& method, const CallSpec& spec, const CallOptions* own);

// Refuses a retry or hedge policy that was asked for this very call or method, and cannot apply.
absl::Status check_repetition(const Plan& plan, const CallOptions* own);

// Merges the metadata of the service, the scope and the call. `intercept`, which runs the
// service's interceptors, then has the last word.
absl::Status add_metadata(CallHead& head, Channel& channel, const MethodSettings& settings,
                          const CallOptions* own, const Context& context,
                          absl::FunctionRef<void(Metadata&)> intercept);

// Says where credentials come from, if the call has any. Each attempt fetches its own.
absl::Status add_credentials(CallHead& head, const Channel& channel, const MethodSettings& settings,
                             const CallOptions* own, const Context& context);

}  // namespace fanout::internal
