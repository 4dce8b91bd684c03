// Pages in libevent's evhttp, which has an event loop of its own. Pages run on fanout's shared loop
// thread, and each step of a response is handed back to libevent's.

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <event2/thread.h>
#include <fanout/loop/loop.h>
#include <fanout/loop/scope.h>
#include <fanout/proxy/promise.h>
#include <fanout/web/sink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <bit>
#include <csignal>
#include <functional>
#include <iostream>
#include <memory>
#include <utility>
#include <vector>

#include "examples/profile/flags.h"
#include "examples/profile/site.h"

namespace {

fanout::web::Request convert(evhttp_request* from) {
  constexpr std::array kMethods = {"GET",     "POST",  "HEAD",    "PUT",  "DELETE",
                                   "OPTIONS", "TRACE", "CONNECT", "PATCH"};
  const int method = std::countr_zero<unsigned>(evhttp_request_get_command(from));
  fanout::web::Request request(kMethods.at(method), evhttp_request_get_uri(from));
  for (const evkeyval* header = evhttp_request_get_input_headers(from)->tqh_first;
       header != nullptr; header = header->next.tqe_next) {
    request.add_header(header->key, header->value);
  }
  evbuffer* body = evhttp_request_get_input_buffer(from);
  request.append_body(
      {reinterpret_cast<const char*>(evbuffer_pullup(body, -1)), evbuffer_get_length(body)});
  char* address = nullptr;
  ev_uint16_t port = 0;
  evhttp_connection_get_peer(evhttp_request_get_connection(from), &address, &port);
  request.set_peer_address(address);
  return request;
}

// The functions of Sink run on fanout's thread; all that touches libevent or the members, on
// libevent's.
class Exchange final : public fanout::web::Sink, public std::enable_shared_from_this<Exchange> {
 public:
  explicit Exchange(evhttp_request* request)
      : request_(request),
        connection_(evhttp_request_get_connection(request)),
        base_(evhttp_connection_get_base(connection_)) {
    evhttp_connection_set_closecb(connection_, on_close, this);
  }

  void start(int status, const fanout::web::Headers& headers,
             std::optional<std::size_t> length) override {
    post([this, status, headers = headers, length]() mutable {
      if (connection_ == nullptr) return;
      if (length) headers.add("Content-Length", std::to_string(*length));
      for (const auto [name, value] : headers) {
        evhttp_add_header(evhttp_request_get_output_headers(request_), std::string(name).c_str(),
                          std::string(value).c_str());
      }
      evhttp_send_reply_start(request_, status, nullptr);
    });
  }

  void write(std::string_view bytes, bool last) override {
    post([this, bytes = std::string(bytes), last] {
      const std::unique_ptr<evbuffer, void (*)(evbuffer*)> chunk(evbuffer_new(), evbuffer_free);
      evbuffer_add(chunk.get(), bytes.data(), bytes.size());
      evhttp_send_reply_chunk_with_cb(request_, chunk.get(), on_sent, this);
      if (!last) return;
      if (connection_ != nullptr) evhttp_connection_set_closecb(connection_, nullptr, nullptr);
      evhttp_send_reply_end(request_);
    });
  }

  // Freeing a connection drops what it has not sent, and may not happen inside its callback.
  void abort() override {
    when_sent([this] {
      post([this] {  // Either call frees the request.
        connection_ != nullptr ? evhttp_connection_free(connection_)
                               : evhttp_send_reply_end(request_);
      });
    });
  }

  void drain() override {
    const auto drained = std::make_shared<fanout::Promise<void>>();
    const fanout::Proxy<void> proxy = drained->proxy();
    when_sent([drained] { drained->set_value(); });
    const fanout::Scope until_evhttp_times_out({.shield = true});
    proxy.wait();
  }

 private:
  // libevent runs these in the order they were posted.
  void post(std::function<void()> step) {
    using Step = std::function<void()>;
    const auto run = [](evutil_socket_t /*none*/, short /*events*/, void* posted) {
      (*std::unique_ptr<Step>(static_cast<Step*>(posted)))();
    };
    event_base_once(base_, -1, EV_TIMEOUT, run,
                    new Step([self = shared_from_this(), step = std::move(step)] { step(); }),
                    nullptr);
  }

  // Runs `step` once what was written has left, or the connection has gone.
  void when_sent(std::function<void()> step) {
    post([this, step = std::move(step)] {
      after_sending_.emplace_back([self = shared_from_this(), step] { step(); });
      if (connection_ == nullptr || unsent_bytes() == 0) on_sent(connection_, this);
    });
  }

  std::size_t unsent_bytes() const {
    return evbuffer_get_length(
        bufferevent_get_output(evhttp_connection_get_bufferevent(connection_)));
  }

  static void on_sent(evhttp_connection* /*connection*/, void* exchange) {
    for (const auto& step : std::exchange(static_cast<Exchange*>(exchange)->after_sending_, {}))
      step();
  }

  static void on_close(evhttp_connection* connection, void* exchange) {
    const auto self = static_cast<Exchange*>(exchange)->shared_from_this();
    self->connection_ = nullptr;
    fanout::spawn([self] { self->peer_left(); });
    on_sent(connection, exchange);
  }

  evhttp_request* const request_;
  evhttp_connection* connection_;
  event_base* const base_;
  std::vector<std::function<void()>> after_sending_;
};

void serve_page(evhttp_request* from, void* router) try {
  fanout::web::Request request = convert(from);
  fanout::spawn([router, request = std::move(request),
                 exchange = std::make_shared<Exchange>(from)]() mutable {
    static_cast<const fanout::web::Router*>(router)->serve(request, *exchange);
  });
} catch (const std::invalid_argument&) {  // evhttp lets headers through that HTTP forbids.
  evhttp_send_error(from, HTTP_BADREQUEST, nullptr);
}

void serve_legacy(evhttp_request* request, void* /*unused*/) {
  evbuffer_add_printf(evhttp_request_get_output_buffer(request), "evhttp");
  evhttp_send_reply(request, HTTP_OK, "OK", nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  const demo::Flags flags = demo::parse_flags(argc, argv);
  fanout::web::Router router;
  demo::add_routes(router, fanout::Service(flags.backend, {.security = fanout::Plaintext{}}));

  std::signal(SIGPIPE, SIG_IGN);
  evthread_use_pthreads();
  event_base* base = event_base_new();
  evhttp* server = evhttp_new(base);
  evhttp_set_timeout(server, 60);
  evhttp_set_cb(server, "/legacy", serve_legacy, nullptr);
  evhttp_set_gencb(server, serve_page, &router);
  evhttp_bound_socket* bound = evhttp_bind_socket_with_handle(server, "127.0.0.1", flags.port);
  if (bound == nullptr) {
    std::cerr << "cannot listen on port " << flags.port << '\n';
    return 1;
  }

  const int listener = evhttp_bound_socket_get_fd(bound);
  const int on = 1;
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // Connections inherit it.
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  demo::announce(ntohs(address.sin_port));
  return event_base_dispatch(base);
}
