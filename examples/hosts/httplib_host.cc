// Pages in cpp-httplib, which gives each request a thread. The handler and its parts run on that
// thread, on a loop of their own; their calls use the connections of the process's shared loop.

#include <fanout/loop/loop.h>
#include <fanout/web/sink.h>
#include <httplib.h>

#include <boost/asio/io_context.hpp>
#include <memory>
#include <utility>

#include "examples/profile/flags.h"
#include "examples/profile/site.h"

namespace {

// httplib wants the head when its handler returns, and asks for the body afterwards. So the page is
// run in two stretches: up to its first flush, and then to its end.
class Exchange final : public fanout::web::Sink {
 public:
  Exchange(const httplib::Request& request, httplib::Response& response)
      : request_(request.method, request.target), response_(response) {
    for (const auto& [name, value] : request.headers) request_.add_header(name, value);
    request_.append_body(request.body);
    request_.set_peer_address(request.remote_addr);
  }

  // httplib never asks for the body of a HEAD, or if the client has gone.
  ~Exchange() override {
    peer_left();
    loop_.run();
  }

  static void serve(const fanout::web::Router& router, const httplib::Request& request,
                    httplib::Response& response) {
    const auto self = std::make_shared<Exchange>(request, response);
    // Left to itself, httplib would compress the page too, and hold it back until its end.
    const_cast<httplib::Request&>(request).headers.erase("Accept-Encoding");
    const_cast<httplib::Request&>(request).ranges.clear();

    self->loop_.spawn([&router, &exchange = *self] { router.serve(exchange.request_, exchange); });
    while (self->state_ == State::kNew) self->io_.run_one();

    const std::string type = response.get_header_value("Content-Type");
    response.headers.erase("Content-Type");
    if (self->state_ != State::kEnded) {
      response.set_chunked_content_provider(
          type,
          [self](std::size_t /*offset*/, httplib::DataSink& out) { return self->stream(out); });
    } else if (self->length_ > 0) {
      response.set_content_provider(
          *self->length_, type, [self](std::size_t /*offset*/, std::size_t /*size*/, auto& out) {
            return out.write(self->early_bytes_.data(), self->early_bytes_.size());
          });
    }
  }

  void start(int status, const fanout::web::Headers& headers,
             std::optional<std::size_t> length) override {
    response_.status = status;
    for (const auto [name, value] : headers) response_.headers.emplace(name, value);
    length_ = length;
  }

  // Blocking is this host's back-pressure.
  void write(std::string_view bytes, bool last) override {
    state_ = last ? State::kEnded : State::kStreaming;
    if (out_ != nullptr) return send(bytes);
    early_bytes_ += bytes;
  }

  void abort() override { state_ = State::kAborted; }
  void drain() override {}

 private:
  enum class State : std::uint8_t { kNew, kStreaming, kEnded, kAborted };

  bool stream(httplib::DataSink& out) {
    out_ = &out;
    send(early_bytes_);
    while (state_ == State::kStreaming) io_.run_one();
    out_ = nullptr;
    if (state_ == State::kEnded) out.done();
    return state_ == State::kEnded;
  }

  void send(std::string_view bytes) {
    if (!bytes.empty() && !out_->write(bytes.data(), bytes.size())) peer_left();
  }

  fanout::web::Request request_;
  httplib::Response& response_;
  httplib::DataSink* out_ = nullptr;
  State state_ = State::kNew;
  std::optional<std::size_t> length_;
  std::string early_bytes_;
  boost::asio::io_context io_{1};
  fanout::Loop loop_{io_, {.stall_warning = fanout::Duration::max(), .shared_connections = true}};
};

}  // namespace

int main(int argc, char** argv) {
  const demo::Flags flags = demo::parse_flags(argc, argv);
  fanout::web::Router router;
  demo::add_routes(router, fanout::Service(flags.backend, {.security = fanout::Plaintext{}}));

  httplib::Server server;
  server.set_tcp_nodelay(true);
  server.Get("/legacy", [](const httplib::Request& /*request*/, httplib::Response& response) {
    response.set_content("httplib", "text/plain");
  });
  const auto to_fanout = std::bind_front(&Exchange::serve, std::cref(router));
  server.Get(".*", to_fanout);
  server.Post(".*", httplib::Server::Handler(to_fanout));

  const int port = flags.port == 0 ? server.bind_to_any_port("127.0.0.1") : flags.port;
  if (flags.port != 0 && !server.bind_to_port("127.0.0.1", port)) {
    std::cerr << "cannot listen on port " << port << '\n';
    return 1;
  }
  demo::announce(port);
  return server.listen_after_bind() ? 0 : 1;
}
