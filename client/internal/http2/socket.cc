#include "fanout/client/internal/http2/socket.h"

#include <netinet/tcp.h>

#include <algorithm>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <climits>

#include "fanout/loop/internal/asio.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {

namespace asio = boost::asio;
using boost::system::error_code;

class Socket::Core : public std::enable_shared_from_this<Core> {
 public:
  Core(asio::io_context& io, Listener& listener) : io_(io), socket_(io), listener_(&listener) {}

  void connect(const Address& address, Duration patience) {
    const asio::generic::stream_protocol::endpoint endpoint(address.socket_address.data(),
                                                            address.socket_address.size());
    const int descriptor = ::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
    error_code error(descriptor < 0 ? errno : 0, boost::system::system_category());
    if (!error) (void)socket_.assign(endpoint.protocol(), descriptor, error);
    if (!error) (void)socket_.non_blocking(true, error);
    if (error) return asio::post(io_, [self = shared_from_this(), error] { self->fail(error); });

    // A Unix socket refuses both, and needs neither.
    const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(patience).count();
    set_tcp_option(TCP_NODELAY, 1);
    set_tcp_option(TCP_USER_TIMEOUT, static_cast<int>(std::min<long>(milliseconds, INT_MAX)));
    await([&](auto handler) { socket_.async_connect(endpoint, std::move(handler)); },
          [](Core& core) {
            core.read();
            core.listener_->socket_connected();
          });
  }

  std::size_t write(std::string_view bytes) {
    error_code error;
    const std::size_t taken = socket_.write_some(asio::buffer(bytes), error);
    // After any other error the read fails too, once it has passed on what the peer said last.
    if (taken < bytes.size() && (!error || error == asio::error::would_block)) {
      await([&](auto handler) { socket_.async_wait(socket_.wait_write, std::move(handler)); },
            [](Core& core) { core.listener_->socket_writable(); });
    }
    return taken;
  }

  void close() {
    listener_ = nullptr;
    error_code ignored;
    (void)socket_.close(ignored);
  }

 private:
  // Only the pages that a read has touched take memory.
  static constexpr std::size_t kReadBytes = std::size_t{256} << 10;

  template <class Start, class Next>
  void await(Start start, Next next) {
    start_untracked(io_, start,
                    [self = shared_from_this(), next](error_code error, auto... results) {
                      if (error) return self->fail(error);
                      if (self->listener_ != nullptr) next(*self, results...);
                    });
  }

  void read() {
    await(
        [&](auto handler) {
          socket_.async_read_some(asio::buffer(buffer_.get(), kReadBytes), std::move(handler));
        },
        [](Core& core, std::size_t size) {
          core.listener_->socket_received({core.buffer_.get(), size});
          if (core.listener_ != nullptr) core.read();
        });
  }

  void fail(error_code error) {
    if (listener_ == nullptr) return;
    listener_->socket_failed(error == asio::error::eof ? "the server closed the connection"
                                                       : error.message());
  }

  void set_tcp_option(int option, int value) {
    setsockopt(socket_.native_handle(), IPPROTO_TCP, option, &value, sizeof(value));
  }

  asio::io_context& io_;
  asio::generic::stream_protocol::socket socket_;
  Listener* listener_;
  const std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(kReadBytes);
};

Socket::Socket(Scheduler& loop, const Address& address, Duration patience, Listener& listener)
    : core_(std::make_shared<Core>(loop.io_context(), listener)) {
  core_->connect(address, patience);
}

Socket::~Socket() { core_->close(); }

std::size_t Socket::write(std::string_view bytes) { return core_->write(bytes); }

}  // namespace fanout::internal
