#pragma once

#include <cstdint>

namespace fanout {

enum class ConnectionState : std::uint8_t {
  kIdle,        // Not connected, and not trying to be until the next call.
  kConnecting,  // Calls wait.
  kReady,       // A replica can take calls.
  kFailed,      // No replica could be reached: calls fail at once, unless wait_for_ready.
};

}  // namespace fanout
