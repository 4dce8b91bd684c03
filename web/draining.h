#pragma once

#include <stop_token>

// How a handler learns that its Server is shutting down. Both functions are about the Server whose
// loop runs the caller. Anywhere else, as in another host, they tell of no shutdown.
namespace fanout::web {

// True from the start of a shutdown, when the readiness route begins to fail.
bool draining();

// Stop is requested, on the caller's loop, when the server stops accepting connections. A handler
// that would never end by itself, such as a long poll, can give this to a Scope.
std::stop_token shutdown_token();

}  // namespace fanout::web
