#pragma once

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <stop_token>

#include "fanout/base/list.h"
#include "fanout/loop/internal/series.h"
#include "fanout/loop/internal/timer.h"
#include "fanout/web/server.h"

namespace fanout::internal {
class Scheduler;
}

namespace fanout::web::internal {

// Naming the executor spares every operation the cost of a type-erased one.
using Socket =
    boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

class Connection;

// What the workers of one server have in common.
struct Site {
  const Router& router;
  const ServerOptions options;
  std::atomic<std::size_t> requests_in_flight = 0;
};

// One loop of a server, and its connections.
class Worker {
 public:
  explicit Worker(Site& site);

  boost::asio::io_context& io_context() { return io_; }

  // Runs the loop on this thread until it has drained or its grace is over.
  void run();

  // These may be called from any thread, and take effect in the order of their calls.
  void adopt(Socket socket);
  void drain();  // Ends run() once all work is done.
  void stop_after(Duration grace);

 private:
  friend class Connection;

  [[nodiscard]] bool has_drained() const;
  void close_all();

  Site& site_;
  fanout::internal::List<Connection> connections_;
  fanout::internal::Series open_connections_;
  boost::asio::io_context io_{1};
  fanout::internal::Scheduler* scheduler_ = nullptr;
  std::stop_source shutdown_;
  bool draining_ = false;
  bool out_of_grace_ = false;
  TimePoint grace_end_ = kNever;
  fanout::internal::Timer grace_timer_{fanout::internal::Callback::to<&Worker::close_all>(this)};
};

}  // namespace fanout::web::internal
