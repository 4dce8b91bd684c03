#pragma once

#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fanout/loop/internal/scheduler/timer.h"

namespace fanout::internal {

class Scheduler;

// One loop's hold on a port. Every loop listens, so whichever is free accepts. It deals
// the connections out in turn, which keeps long-lived ones even, and takes back any that a stalled
// loop fails to pick up.
class Acceptor {
 public:
  // All the acceptors of one port.
  struct Peers {
    std::vector<Acceptor*> members;
    std::atomic<std::size_t> turn = 0;
  };

  // Joins `peers`, with a descriptor of its own for `port`. Throws std::system_error.
  Acceptor(boost::asio::io_context& io, boost::asio::ip::tcp::acceptor& port, Peers& peers);

  // The rest is for the loop's thread.

  // `adopt` takes over each socket that falls to this loop, and is told its peer's IP address.
  using Adopt = std::function<void(int descriptor, std::string peer_address)>;
  void start(Scheduler& loop, Adopt adopt);

  // Takes in what the kernel has queued, and lets go of the port.
  void stop_accepting();

  // Lets go of the port, and of the loop.
  void close();

  // Whether another loop has yet to take a connection that this one accepted.
  [[nodiscard]] bool has_handoffs() const { return !handoffs_.empty(); }

 private:
  struct Handoff;

  void await_connections();
  int accept_queued(int most);
  void deal(int socket, const boost::asio::ip::tcp::endpoint& peer);
  bool take(Handoff& handoff);
  void take_back_overdue();
  void pass_over_until_it_runs();

  boost::asio::io_context& io_;
  boost::asio::ip::tcp::acceptor port_;
  Peers& peers_;
  Scheduler* loop_ = nullptr;  // Null before start() and after close().
  Adopt adopt_;

  // False from missing a handoff until this loop runs again. Others pass it over meanwhile.
  std::atomic<bool> is_responsive_ = true;

  std::deque<std::shared_ptr<Handoff>> handoffs_;  // The oldest first.
  Timer handoff_timer_{Callback::to<&Acceptor::take_back_overdue>(this)};
  Timer retry_timer_{Callback::to<&Acceptor::await_connections>(this)};
};

}  // namespace fanout::internal
