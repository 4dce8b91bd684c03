#pragma once

#include <cstddef>

#include "fanout/loop/clock.h"

// What the server asks of the kernel about a TCP socket, beyond what Asio offers. Each function is
// one system call, and is harmless on a socket that has been closed.
namespace fanout::web::internal {

// How long ago the last bytes arrived, to a few milliseconds, whether or not we have read them.
Duration time_since_last_byte(int socket);

// Whether the client has closed its side, even if we have yet to read that far.
bool peer_has_closed(int socket);

// How much of what we have written the client has yet to acknowledge.
std::size_t unacknowledged_bytes(int socket);

// Makes close() send a reset.
void reset_on_close(int socket);

}  // namespace fanout::web::internal
