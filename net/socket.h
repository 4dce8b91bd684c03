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

// A stream socket on a loop. It reads all the time, and writes only what it can without waiting.
class Socket {
 public:
  // Called from the loop's handlers, and never once the Socket has been destroyed.
  class Listener {
   public:
    virtual void socket_connected() = 0;
    virtual void socket_received(std::string_view bytes) = 0;
    virtual void socket_writable() = 0;
    virtual void socket_ended() = 0;  // The peer has closed it.
    virtual void socket_failed(const std::string& cause) = 0;

   protected:
    ~Listener() = default;
  };

  // Starts to connect. Data that goes unacknowledged for `ack_timeout` fails the socket.
  Socket(Scheduler& loop, const Address& address, Duration ack_timeout, Listener& listener);
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket();

  // Returns how much was taken. If that is not all, the listener hears when to go on, or why not.
  std::size_t write(std::span<const std::string_view> pieces);

  // From socket_received(): at least this much more is on its way, so the next read may wait, for
  // a millisecond at most, until a good part of it has come.
  void expect(std::size_t bytes);

  // Asks the kernel, which may know before the listener has heard.
  bool peer_has_closed() const;

 private:
  class Core;

  std::shared_ptr<Core> core_;  // Handlers share it.
};

}  // namespace fanout::internal
