// Answers each message with its bytes reversed. A message is a 2-byte length, high byte first, and
// then that many bytes. Listens on a free port of 127.0.0.1.

#include <fanout/fanout.h>
#include <fanout/proxy/asio.h>

#include <algorithm>
#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>
#include <iostream>
#include <string>

namespace asio = boost::asio;
using asio::ip::tcp;
using namespace std::chrono_literals;

void answer_one(tcp::socket& socket) {
  const fanout::Scope patience({.timeout = 60s});
  std::array<unsigned char, 2> length{};
  asio::async_read(socket, asio::buffer(length), fanout::use_wait);
  std::string message((length[0] * 256) + length[1], '\0');
  asio::async_read(socket, asio::buffer(message), fanout::use_wait);

  std::ranges::reverse(message);
  const std::array<asio::const_buffer, 2> reply = {asio::buffer(length), asio::buffer(message)};
  asio::async_write(socket, reply, fanout::use_wait);
}

void serve(tcp::socket& socket) {
  try {
    for (;;) answer_one(socket);
  } catch (const boost::system::system_error& error) {
    if (error.code() != asio::error::eof) throw;  // To the log.
  }
}

int main() {
  fanout::Loop loop;
  tcp::acceptor acceptor(loop.io_context(), {asio::ip::address_v4::loopback(), 0});
  std::cout << "listening on " << acceptor.local_endpoint() << std::endl;
  loop.run([&] {
    for (;;) {
      fanout::spawn(
          [socket = acceptor.async_accept(fanout::use_wait)]() mutable { serve(socket); });
    }
  });
}
