#pragma once

#include <cstddef>
#include <optional>

#include "fanout/loop/clock.h"

// What we ask of the kernel about a TCP socket, beyond what Asio offers. Each function is
// one system call, and is harmless on a socket that has been closed.
namespace fanout::internal {

// How long ago the last bytes arrived, to a few milliseconds, whether or not we have read them.
Duration time_since_last_byte(int socket);

// Whether the peer has closed its side, even if we have yet to read that far.
bool peer_has_closed(int socket);

// How much of what we have written the peer has yet to acknowledge. Nothing if the kernel does not
// say, as gVisor may not.
std::optional<std::size_t> unacknowledged_bytes(int socket);

// Makes close() send a reset.
void reset_on_close(int socket);

}  // namespace fanout::internal
