#pragma once

#include <memory>

#include "fanout/client/internal/wire/transport.h"

// http2/ is the transport that carries any protocol's calls on HTTP/2, on the loop itself.
namespace fanout::internal {

class AttemptQueue;
class Http2Stream;
class Pipe;
class RequestHeaders;
struct ConnectionOptions;

// How a protocol puts its calls on HTTP/2.
struct Http2Dialect {
  template <class Stream, class Headers>
  static constexpr Http2Dialect of() {
    return {[](Attempt& attempt, AttemptQueue& queue) -> std::unique_ptr<Http2Stream> {
              return std::make_unique<Stream>(attempt, queue);
            },
            [](const ConnectionOptions& options,
               const Address& address) -> std::unique_ptr<RequestHeaders> {
              return std::make_unique<Headers>(options, address);
            }};
  }

  std::unique_ptr<Http2Stream> (*new_stream)(Attempt& attempt, AttemptQueue& queue);
  std::unique_ptr<RequestHeaders> (*new_headers)(const ConnectionOptions& options,
                                                 const Address& address);
};

// Takes a connection, open and unused, whose server did not choose HTTP/2 by ALPN.
class Http1Fallback {
 public:
  virtual void take_over(std::unique_ptr<Pipe> pipe) = 0;

 protected:
  ~Http1Fallback() = default;
};

// It keeps the connections to one replica, and queues attempts until one has room. With a
// `fallback` it also offers HTTP/1.1.
std::unique_ptr<Transport> make_http2_transport(const Http2Dialect& dialect, Scheduler& loop,
                                                const Address& address,
                                                std::shared_ptr<const ConnectionOptions> options,
                                                Callback changed,
                                                Http1Fallback* fallback = nullptr);

}  // namespace fanout::internal
