#pragma once

#include <exception>

#include "fanout/base/hook.h"
#include "fanout/proxy/internal/state.h"

namespace boost::asio {
class io_context;
}

// What proxy/asio.h needs of the loop's inside.
namespace fanout::internal {

// The caller's io_context. Throws unless it is a coroutine whose scope has not ended.
boost::asio::io_context& begin_foreign_operation();

// Suspends until `result` has settled. If the wait is interrupted it calls `cancel`, waits on all
// the same, and returns what the interruption would throw. Otherwise it returns null.
std::exception_ptr await_foreign_operation(State& result, Callback cancel);

}  // namespace fanout::internal
