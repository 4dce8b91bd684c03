#pragma once

#include "fanout/client/call_options.h"
#include "fanout/client/internal/call/dispatch.h"
#include "fanout/client/internal/call/start.h"

namespace fanout::internal {

// Sets in `plan` all that the method and the options decide. `own` is from with(), or null. The
// deadline, the metadata and the credentials are left for the call's later steps.
void make_plan(Plan& plan, MethodState& method, const CallSpec& spec, const CallOptions* own);

}  // namespace fanout::internal
