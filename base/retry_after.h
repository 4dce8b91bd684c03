#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <optional>

// The pause that a server asked for when it failed a call, as with HTTP's Retry-After. It travels
// in the status, so that whoever would call again can honour it without knowing the protocol.
namespace fanout::internal {

// Does nothing to a status that is OK.
void set_retry_after(absl::Status& status, std::chrono::nanoseconds pause);

std::optional<std::chrono::nanoseconds> retry_after(const absl::Status& status);

}  // namespace fanout::internal
