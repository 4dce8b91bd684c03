#pragma once

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <cstddef>
#include <deque>
#include <memory>
#include <vector>

#include "fanout/loop/internal/scheduler/timer.h"

namespace fanout::web::internal {

class Dispatcher;

// One loop's hold on the server's port. Every loop listens, so whichever is free accepts. It deals
// the connections out in turn, which keeps long-lived ones even, and takes back any that a stalled
// loop fails to pick up.
class Listener {
 public:
  // All the listeners of one port.
  struct Group {
    std::vector<Listener*> members;
    std::atomic<std::size_t> turn = 0;
  };

  // Joins `group`, with a descriptor of its own for `port`. Throws std::system_error.
  Listener(boost::asio::io_context& io, boost::asio::ip::tcp::acceptor& port, Group& group);

  // The rest is for the loop's thread.
  void start(Dispatcher& dispatcher);

  // Takes in what the kernel has queued, and lets go of the port.
  void stop_accepting();

  // Lets go of the port, and of the dispatcher.
  void close();

  // Whether another loop has yet to take a connection that this one accepted.
  [[nodiscard]] bool has_handoffs() const { return !handoffs_.empty(); }

 private:
  using Callback = fanout::internal::Callback;
  struct Handoff;

  void await_connections();
  int accept_queued(int most);
  void deal(int socket, const boost::asio::ip::tcp::endpoint& peer);
  void adopt(int socket, const boost::asio::ip::tcp::endpoint& peer);
  bool take(Handoff& handoff);
  void take_back_overdue();
  void pass_over_until_it_runs();

  boost::asio::io_context& io_;
  boost::asio::ip::tcp::acceptor acceptor_;
  Group& group_;
  Dispatcher* dispatcher_ = nullptr;  // Null before start() and after close().

  // False from missing a handoff until this loop runs again. Others pass it over meanwhile.
  std::atomic<bool> is_responsive_ = true;

  std::deque<std::shared_ptr<Handoff>> handoffs_;  // The oldest first.
  fanout::internal::Timer handoff_timer_{Callback::to<&Listener::take_back_overdue>(this)};
  fanout::internal::Timer retry_timer_{Callback::to<&Listener::await_connections>(this)};
};

}  // namespace fanout::web::internal
