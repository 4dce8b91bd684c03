#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "fanout/loop/clock.h"
#include "fanout/net/address.h"

namespace fanout::internal {

class Scheduler;

// Called from the loop's handlers, and never once the Socket has been destroyed.
class SocketEvents {
 public:
  virtual void socket_connected() = 0;  // Only if it dialled.
  virtual void socket_received(std::string_view bytes) = 0;
  virtual void socket_writable() = 0;
  virtual void socket_ended() = 0;  // The peer sends no more, but may still read.
  virtual void socket_failed(const std::string& cause) = 0;

 protected:
  ~SocketEvents() = default;
};

// A stream socket on a loop. It reads unless paused, and writes only what it can without waiting.
class Socket {
 public:
  // Starts to connect. Data that goes unacknowledged for `ack_timeout` fails the socket.
  Socket(Scheduler& loop, const Address& address, Duration ack_timeout, SocketEvents& events);

  // Takes over a descriptor that was accepted.
  Socket(Scheduler& loop, int descriptor, SocketEvents& events);

  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  // Returns how much was taken. If that is not all, an event says when to go on, or why not.
  std::size_t write(std::span<const std::string_view> pieces);

  // Sizes the buffer for the reads that have yet to begin. Zero pauses them.
  void read_at_most(std::size_t bytes);

  // From socket_received(): at least this much more is on its way, so the next read may wait, for
  // a millisecond at most, until a good part of it has come.
  void expect(std::size_t bytes);

  int descriptor() const;

 private:
  class Core;

  std::shared_ptr<Core> core_;  // Handlers share it.
};

}  // namespace fanout::internal
