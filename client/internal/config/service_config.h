#pragma once

#include "fanout/client/internal/config/settings.h"
#include "fanout/client/service_options.h"

namespace fanout::internal {

// Reads options.service_config. What it says of the whole service is set in `options`; what it says
// of methods is returned. Throws Error(INVALID_ARGUMENT), naming the field that is wrong.
OptionsByPath apply_service_config(ServiceOptions& options);

}  // namespace fanout::internal
