#pragma once

#include <memory>

#include "fanout/client/internal/wire/transport.h"

// http2/ is the transport that speaks HTTP/2 through nghttp2, on the loop itself.
namespace fanout::internal {

class Pipe;
struct ConnectionOptions;

// Takes a connection, open and unused, whose server did not choose HTTP/2 by ALPN.
class Http1Fallback {
 public:
  virtual void take_over(std::unique_ptr<Pipe> pipe) = 0;

 protected:
  ~Http1Fallback() = default;
};

// It keeps the connections to one replica, and queues attempts until one has room. With a
// `fallback` it also offers HTTP/1.1.
std::unique_ptr<Transport> make_http2_transport(Scheduler& loop, const Address& address,
                                                std::shared_ptr<const ConnectionOptions> options,
                                                Callback changed,
                                                Http1Fallback* fallback = nullptr);

}  // namespace fanout::internal
