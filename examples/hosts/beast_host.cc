// An existing Beast application, in C++20 coroutines, that hands most of its paths to fanout.

#include <fanout/web/beast.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/write.hpp>

#include "examples/profile/flags.h"
#include "examples/profile/site.h"

namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::use_awaitable;
using asio::ip::tcp;

asio::awaitable<void> session(tcp::socket socket, fanout::Loop& loop,
                              const fanout::web::Router& router) {
  socket.set_option(tcp::no_delay(true));  // Or a page's small last chunk waits for an ACK.
  boost::beast::flat_buffer buffer;
  for (bool keep_alive = true; keep_alive;) {
    http::request<http::string_body> request;
    co_await http::async_read(socket, buffer, request, use_awaitable);
    if (request.target() == "/legacy") {
      http::response<http::string_body> response(http::status::ok, request.version(), "Beast");
      keep_alive = request.keep_alive();
      response.keep_alive(keep_alive);
      response.prepare_payload();
      co_await http::async_write(socket, response, use_awaitable);
    } else {
      keep_alive = co_await fanout::web::async_serve(loop, router, socket, request, use_awaitable);
    }
  }
}

asio::awaitable<void> listen(tcp::acceptor acceptor, fanout::Loop& loop,
                             const fanout::web::Router& router) {
  demo::announce(acceptor.local_endpoint().port());
  while (true) {
    tcp::socket socket = co_await acceptor.async_accept(use_awaitable);
    asio::co_spawn(acceptor.get_executor(), session(std::move(socket), loop, router),
                   asio::detached);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const demo::Flags flags = demo::parse_flags(argc, argv);
  fanout::web::Router router;
  demo::add_routes(router, fanout::Service(flags.backend, {.security = fanout::Plaintext{}}));

  asio::io_context io(1);
  fanout::Loop loop(io);  // Pages and their calls run on the application's own thread.
  const tcp::endpoint address(asio::ip::address_v4::loopback(), flags.port);
  asio::co_spawn(io, listen(tcp::acceptor(io, address), loop, router), asio::detached);
  io.run();
}
