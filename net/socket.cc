#include "fanout/net/socket.h"

#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <climits>
#include <utility>
#include <vector>

#include "fanout/loop/internal/asio.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {

namespace asio = boost::asio;
using boost::system::error_code;

class Socket::Core : public std::enable_shared_from_this<Core> {
 public:
  Core(Scheduler& loop, Listener& listener)
      : loop_(loop), io_(loop.io_context()), socket_(io_), listener_(&listener) {}

  void connect(const Address& address, Duration ack_timeout) {
    const asio::generic::stream_protocol::endpoint endpoint(address.socket_address.data(),
                                                            address.socket_address.size());
    const int descriptor = ::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
    error_code error(descriptor < 0 ? errno : 0, boost::system::system_category());
    if (!error) (void)socket_.assign(endpoint.protocol(), descriptor, error);
    if (!error) (void)socket_.non_blocking(true, error);
    if (error) return asio::post(io_, [self = shared_from_this(), error] { self->fail(error); });

    // A Unix socket refuses these, and needs none.
    const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(ack_timeout).count();
    set_option(IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(IPPROTO_TCP, TCP_USER_TIMEOUT,
               static_cast<int>(std::min<long>(milliseconds, INT_MAX)));
    // The kernel's probes keep a NAT from forgetting a quiet connection. The server's program never
    // sees them, so they do not count against its limit on pings.
    // It gives up once it has heard nothing for ack_timeout, so several must fit into that.
    const auto seconds = milliseconds / 1000;
    set_option(SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(std::clamp<long>(seconds / 2, 1, 60)));
    set_option(IPPROTO_TCP, TCP_KEEPINTVL, static_cast<int>(std::clamp<long>(seconds / 8, 1, 15)));
    await([&](auto handler) { socket_.async_connect(endpoint, std::move(handler)); },
          [](Core& core) {
            core.read();
            core.listener_->socket_connected();
          });
  }

  std::size_t write(std::span<const std::string_view> pieces) {
    buffers_.clear();
    for (const std::string_view piece : pieces) buffers_.push_back(asio::buffer(piece));
    error_code error;
    // For one buffer Asio calls send(), which costs the kernel less than sendmsg().
    const std::size_t taken = buffers_.size() == 1 ? socket_.write_some(buffers_.front(), error)
                                                   : socket_.write_some(buffers_, error);
    // The kernel reports a reset only once. EPIPE is what follows that, or an orderly end.
    if (error && error != asio::error::would_block && error != asio::error::broken_pipe) {
      write_error_ = error;
    }
    // After an error the read fails too, once it has passed on what the peer said last.
    if (taken < asio::buffer_size(buffers_) && (!error || error == asio::error::would_block)) {
      await([&](auto handler) { socket_.async_wait(socket_.wait_write, std::move(handler)); },
            [](Core& core) { core.listener_->socket_writable(); });
    }
    return taken;
  }

  void expect(std::size_t bytes) { expected_ = bytes; }

  bool peer_has_closed() {
    pollfd entry{socket_.native_handle(), POLLRDHUP, 0};
    return poll(&entry, 1, 0) > 0;
  }

  void close() {
    gathering_.cancel();
    listener_ = nullptr;
    error_code ignored;
    (void)socket_.close(ignored);
  }

 private:
  // Only the pages that a read has touched take memory.
  static constexpr std::size_t kReadBytes = std::size_t{256} << 10;
  static constexpr std::size_t kWorthGathering = std::size_t{64} << 10;
  static constexpr auto kLongestGathering = std::chrono::milliseconds(1);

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
          if (core.listener_ == nullptr) return;
          core.gather(std::exchange(core.expected_, 0));
          core.read();
        });
  }

  // A wake-up costs as much as copying tens of kilobytes, so during a large message the kernel is
  // told to wake us only for a large read. The timer ends that, in case the peer stalls or gives
  // up, or a small reply has come meanwhile.
  void gather(std::size_t expected) {
    if (expected < kWorthGathering) return stop_gathering();
    set_low_water(static_cast<int>(std::min(expected, kReadBytes)));
    gathering_until_ = loop_.now() + kLongestGathering;
    loop_.set_timer(gathering_, gathering_until_);
  }

  // A reply that the kernel has been holding back must still beat its deadline.
  void gathering_expired() {
    stop_gathering();
    loop_.read_sockets_after(gathering_until_);
  }

  void stop_gathering() {
    gathering_.cancel();
    set_low_water(1);
  }

  void set_low_water(int bytes) {
    if (std::exchange(low_water_, bytes) != bytes) set_option(SOL_SOCKET, SO_RCVLOWAT, bytes);
  }

  void fail(error_code error) {
    if (listener_ == nullptr) return;
    if (error == asio::error::eof && write_error_) error = write_error_;
    if (error == asio::error::eof) return listener_->socket_ended();
    listener_->socket_failed(error.message());
  }

  void set_option(int level, int option, int value) {
    setsockopt(socket_.native_handle(), level, option, &value, sizeof(value));
  }

  Scheduler& loop_;
  asio::io_context& io_;
  asio::generic::stream_protocol::socket socket_;
  Listener* listener_;
  error_code write_error_;  // Why the end that the read will come to is not an orderly one.
  std::size_t expected_ = 0;
  int low_water_ = 1;
  TimePoint gathering_until_;
  Timer gathering_{Callback::to<&Core::gathering_expired>(this)};
  std::vector<asio::const_buffer> buffers_;
  const std::unique_ptr<char[]> buffer_ = std::make_unique_for_overwrite<char[]>(kReadBytes);
};

Socket::Socket(Scheduler& loop, const Address& address, Duration ack_timeout, Listener& listener)
    : core_(std::make_shared<Core>(loop, listener)) {
  core_->connect(address, ack_timeout);
}

Socket::~Socket() { core_->close(); }

std::size_t Socket::write(std::span<const std::string_view> pieces) { return core_->write(pieces); }

void Socket::expect(std::size_t bytes) { core_->expect(bytes); }

bool Socket::peer_has_closed() const { return core_->peer_has_closed(); }

}  // namespace fanout::internal
