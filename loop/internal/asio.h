#pragma once

#include <boost/asio/io_context.hpp>
#include <utility>

namespace fanout::internal {

// Calls `start` with a completion handler that runs `handler`, such that the operation is not
// counted as work of `io`. An idle connection or a stale timer then does not keep a user's
// io_context::run() from returning. Call it from a handler of `io`.
template <class Start, class Handler>
void start_untracked(boost::asio::io_context& io, Start start, Handler handler) {
  start([&io, handler = std::move(handler)](auto&&... results) mutable {
    io.get_executor().on_work_started();
    handler(results...);
  });
  io.get_executor().on_work_finished();
}

}  // namespace fanout::internal
