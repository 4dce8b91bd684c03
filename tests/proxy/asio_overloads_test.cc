// Asio's operations, in each of their overloads, with use_wait and use_task.

#include <array>
#include <boost/asio/connect.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/experimental/channel.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/streambuf.hpp>
#include <boost/asio/write.hpp>
#include <string>

#include "fanout/proxy/asio.h"
#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using asio::ip::udp;
using boost::system::error_code;

class AsioOverloads : public LoopTest {
 public:
  tcp::socket dial() {
    tcp::socket socket(io);
    socket.async_connect(acceptor.local_endpoint(), use_wait);
    return socket;
  }

  Loop loop;
  asio::io_context& io = loop.io_context();
  const asio::ip::address loopback = asio::ip::address_v4::loopback();
  tcp::acceptor acceptor{io, {loopback, 0}};
};

TEST_F(AsioOverloads, Accept) {
  loop.run([&] {
    tcp::endpoint peer;
    const auto expect_accepts = [&](const auto& accept) {
      const tcp::socket client = dial();
      EXPECT_EQ(accept(tcp::socket(io)).remote_endpoint(), client.local_endpoint());
    };
    expect_accepts([&](tcp::socket socket) {
      acceptor.async_accept(socket, use_wait);
      return socket;
    });
    expect_accepts([&](tcp::socket socket) {
      acceptor.async_accept(socket, peer, use_wait);
      return socket;
    });
    expect_accepts([&](tcp::socket socket) {
      acceptor.async_accept(socket, use_task).wait();
      return socket;
    });
    expect_accepts([&](auto) { return acceptor.async_accept(use_wait); });
    expect_accepts([&](auto) { return *acceptor.async_accept(use_task); });
    expect_accepts([&](auto) { return acceptor.async_accept(peer, use_wait); });
    expect_accepts([&](auto) { return acceptor.async_accept(io, use_wait); });
    expect_accepts([&](auto) { return acceptor.async_accept(io, peer, use_wait); });
    expect_accepts([&](auto) { return acceptor.async_accept(io.get_executor(), use_wait); });
    expect_accepts([&](auto) { return acceptor.async_accept(io.get_executor(), peer, use_wait); });
  });
}

TEST_F(AsioOverloads, ResolveAndConnect) {
  loop.run([&] {
    const tcp::endpoint server = acceptor.local_endpoint();
    const auto found =
        tcp::resolver(io).async_resolve("127.0.0.1", std::to_string(server.port()), use_wait);
    const auto any = [](const error_code& /*error*/, const tcp::endpoint& /*next*/) {
      return true;
    };
    tcp::socket socket(io);
    EXPECT_EQ(asio::async_connect(socket, found, use_wait), server);
    EXPECT_EQ(asio::async_connect(socket, found, any, use_wait), server);
    EXPECT_EQ(asio::async_connect(socket, found.begin(), found.end(), use_wait), found.begin());
    EXPECT_EQ(asio::async_connect(socket, found.begin(), found.end(), any, use_wait),
              found.begin());
  });
}

TEST_F(AsioOverloads, ReadAndWrite) {
  loop.run([&] {
    tcp::socket client = dial();
    tcp::socket server = acceptor.async_accept(use_wait);
    std::string text = "ab\ncd";
    EXPECT_EQ(asio::async_write(client, asio::buffer(text), asio::transfer_all(), use_wait), 5U);
    EXPECT_EQ(asio::async_write(client, asio::dynamic_buffer(text), use_wait), 5U);
    server.async_wait(tcp::socket::wait_read, use_wait);
    asio::streambuf start;
    EXPECT_EQ(asio::async_read(server, start, asio::transfer_exactly(4), use_wait), 4U);
    EXPECT_EQ(asio::async_read_until(server, asio::dynamic_buffer(text), '\n', use_wait), 4U);

    udp::socket datagrams(io, {loopback, 0});
    datagrams.async_send_to(asio::buffer("x", 1), datagrams.local_endpoint(), use_wait);
    std::array<char, 4> bytes{};
    udp::endpoint sender;
    EXPECT_EQ(datagrams.async_receive_from(asio::buffer(bytes), sender, 0, use_wait), 1U);
  });
}

TEST_F(AsioOverloads, ExecutorsChannelsAndAdaptedTokens) {
  loop.run([&] {
    asio::post(use_wait);
    asio::post(io, use_wait);
    asio::dispatch(io.get_executor(), use_wait);
    asio::post(io, asio::deferred)(use_wait);
    asio::experimental::channel<void(error_code, int, std::string)> channel(io, 1);
    channel.async_send(error_code(), 1, "a", use_wait);
    EXPECT_EQ(channel.async_receive(use_wait), std::tuple(1, "a"));
    error_code error;
    tcp::socket closed(io);
    tcp::acceptor(io).async_accept(closed, asio::redirect_error(use_wait, error));
    EXPECT_EQ(error, asio::error::bad_descriptor);
  });
}

}  // namespace
}  // namespace fanout::test
