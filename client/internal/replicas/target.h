#pragma once

#include <absl/status/statusor.h>

#include <string_view>
#include <vector>

#include "fanout/client/internal/wire/address.h"

namespace fanout::internal {

// INVALID_ARGUMENT says what is wrong with `text`.
absl::StatusOr<Target> parse_target(std::string_view text);

// The addresses of the target's host, families interleaved. Blocks. UNAVAILABLE if there are none.
absl::StatusOr<std::vector<Address>> look_up(const Target& target);

}  // namespace fanout::internal
