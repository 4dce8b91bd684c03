#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "fanout/loop/clock.h"
#include "fanout/loop/options.h"
#include "fanout/web/router.h"

namespace fanout::web {

struct ServerOptions {
  // An address or a name. "0.0.0.0" listens on every interface.
  std::string host = "127.0.0.1";
  // Zero picks a free one.
  int port = 8080;
  // Loops, each on its own thread. Zero is one for each core.
  unsigned threads = 1;

  // Past these a request is refused at once, with 431, 413 and 503.
  std::size_t max_header_bytes = std::size_t{32} * 1024;
  std::size_t max_body_bytes = std::size_t{1024} * 1024;
  std::size_t max_requests_in_flight = 10'000;

  // From one response, or from connecting, to the first byte of the next request.
  Duration idle_timeout = std::chrono::seconds(75);
  // From the first byte of a request to its last.
  Duration read_timeout = std::chrono::seconds(30);
  // For as long as the client takes nothing of a response.
  Duration write_timeout = std::chrono::seconds(30);
  // The deadline of each request's scope.
  Duration request_timeout = RouterOptions().request_timeout;

  // The first SIGTERM or SIGINT before run() returns calls shutdown(signal_grace).
  bool handle_signals = true;
  Duration signal_grace = std::chrono::seconds(25);

  bool gzip = true;
  LoopOptions loop{};
};

// A small HTTP/1.1 server for a Router. It speaks no TLS or HTTP/2: put a proxy in front for those.
class Server : public Router {
 public:
  // Listens at once, so connections queue until run(). Throws std::system_error if it cannot.
  explicit Server(const ServerOptions& options = {});
  ~Server();

  [[nodiscard]] int port() const;

  // Serves until a shutdown is complete. The calling thread runs the first loop. Call it once.
  void run();

  // Stops accepting, and lets requests, spawned coroutines and calls with side effects finish.
  // Whatever is left after `grace` is cancelled. Returns at once; may be called from any thread,
  // before run() too, and again with a shorter grace.
  void shutdown(Duration grace);

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace fanout::web
