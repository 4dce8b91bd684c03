#include "fanout/net/socket.h"

#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/post.hpp>
#include <climits>
#include <cstdint>
#include <utility>
#include <vector>

#include "fanout/loop/internal/asio.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {

namespace asio = boost::asio;
using boost::system::error_code;

class Socket::Core : public std::enable_shared_from_this<Core> {
 public:
  Core(Scheduler& loop, SocketEvents& events)
      : loop_(loop), io_(loop.io_context()), socket_(io_), events_(&events) {}

  void connect(const Address& address, Duration ack_timeout) {
    const asio::generic::stream_protocol::endpoint endpoint(address.socket_address.data(),
                                                            address.socket_address.size());
    const int descriptor = ::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) return fail_later({errno, boost::system::system_category()});
    if (!assign(descriptor)) return;

    // A Unix socket refuses these, and needs none.
    const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(ack_timeout).count();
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
            core.events_->socket_connected();
          });
  }

  void adopt(int descriptor) {
    read_bytes_ = kFirstAcceptedBytes;
    if (assign(descriptor)) read();
  }

  std::size_t write(std::span<const std::string_view> pieces) {
    buffers_.clear();
    for (const std::string_view piece : pieces) buffers_.push_back(asio::buffer(piece));
    error_code error;
    // For one buffer Asio calls send(), which costs the kernel less than sendmsg().
    const std::size_t taken = buffers_.size() == 1 ? socket_.write_some(buffers_.front(), error)
                                                   : socket_.write_some(buffers_, error);
    if (error && error != asio::error::would_block) {
      write_failed(error);
    } else if (taken < asio::buffer_size(buffers_) && !std::exchange(awaits_room_, true)) {
      await([&](auto handler) { socket_.async_wait(socket_.wait_write, std::move(handler)); },
            [](Core& core) {
              core.awaits_room_ = false;
              core.events_->socket_writable();
            });
    }
    return taken;
  }

  void read_at_most(std::size_t bytes) {
    read_bytes_ = bytes;
    if (reading_ == Reading::kPaused) read();
  }

  void expect(std::size_t bytes) { expected_ = bytes; }
  int descriptor() { return socket_.native_handle(); }

  void close() {
    gathering_.cancel();
    events_ = nullptr;
    error_code ignored;
    (void)socket_.close(ignored);
  }

 private:
  enum class Reading : std::uint8_t { kUnderWay, kPaused, kEnded };

  // Only the pages that a read has touched take memory. A server has many idle connections.
  static constexpr std::size_t kReadBytes = std::size_t{256} << 10;
  static constexpr std::size_t kFirstAcceptedBytes = std::size_t{2} << 10;
  static constexpr std::size_t kWorthGathering = std::size_t{64} << 10;
  static constexpr auto kLongestGathering = std::chrono::milliseconds(1);

  template <class Start, class Next>
  void await(Start start, Next next) {
    start_untracked(io_, start,
                    [self = shared_from_this(), next](error_code error, auto... results) {
                      if (error) return self->fail(error);
                      if (self->events_ != nullptr) next(*self, results...);
                    });
  }

  bool assign(int descriptor) {
    error_code error;
    // Asio needs the family only to open a socket, or to tell its address.
    (void)socket_.assign({AF_UNSPEC, 0}, descriptor, error);
    if (error) ::close(descriptor);
    if (!error) (void)socket_.non_blocking(true, error);
    if (error) fail_later(error);
    set_option(IPPROTO_TCP, TCP_NODELAY, 1);
    return !error;
  }

  void read() {
    reading_ = read_bytes_ > 0 ? Reading::kUnderWay : Reading::kPaused;
    if (reading_ == Reading::kPaused) return;
    if (std::exchange(buffer_bytes_, read_bytes_) != read_bytes_) {
      buffer_ = std::make_unique_for_overwrite<char[]>(buffer_bytes_);
    }
    await(
        [&](auto handler) {
          socket_.async_read_some(asio::buffer(buffer_.get(), buffer_bytes_), std::move(handler));
        },
        [](Core& core, std::size_t size) {
          core.events_->socket_received({core.buffer_.get(), size});
          if (core.events_ == nullptr) return;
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

  // A read that is under way fails too, once it has passed on what the peer said last.
  void write_failed(error_code error) {
    if (!write_error_) write_error_ = error;
    if (reading_ != Reading::kUnderWay) fail_later(error);
  }

  void fail_later(error_code error) {
    asio::post(io_, [self = shared_from_this(), error] { self->fail(error); });
  }

  void fail(error_code error) {
    reading_ = Reading::kEnded;
    if (error == asio::error::eof) {
      // The kernel reports a reset only once, perhaps to a write. EPIPE is what follows that, or
      // an orderly end.
      const bool orderly = !write_error_ || write_error_ == asio::error::broken_pipe;
      if (orderly && events_ != nullptr) events_->socket_ended();
      error = write_error_;
    }
    if (error && events_ != nullptr) events_->socket_failed(error.message());
  }

  void set_option(int level, int option, int value) {
    setsockopt(socket_.native_handle(), level, option, &value, sizeof(value));
  }

  Scheduler& loop_;
  asio::io_context& io_;
  // Naming the executor spares every operation the cost of a type-erased one.
  asio::basic_stream_socket<asio::generic::stream_protocol, asio::io_context::executor_type>
      socket_;
  SocketEvents* events_;
  Reading reading_ = Reading::kUnderWay;
  bool awaits_room_ = false;
  error_code write_error_;
  std::size_t expected_ = 0;
  int low_water_ = 1;
  TimePoint gathering_until_;
  Timer gathering_{Callback::to<&Core::gathering_expired>(this)};
  std::vector<asio::const_buffer> buffers_;
  std::size_t read_bytes_ = kReadBytes;
  std::size_t buffer_bytes_ = 0;
  std::unique_ptr<char[]> buffer_;
};

Socket::Socket(Scheduler& loop, const Address& address, Duration ack_timeout, SocketEvents& events)
    : core_(std::make_shared<Core>(loop, events)) {
  core_->connect(address, ack_timeout);
}

Socket::Socket(Scheduler& loop, int descriptor, SocketEvents& events)
    : core_(std::make_shared<Core>(loop, events)) {
  core_->adopt(descriptor);
}

Socket::~Socket() { core_->close(); }

std::size_t Socket::write(std::span<const std::string_view> pieces) { return core_->write(pieces); }

void Socket::expect(std::size_t bytes) { core_->expect(bytes); }

void Socket::read_at_most(std::size_t bytes) { core_->read_at_most(bytes); }

int Socket::descriptor() const { return core_->descriptor(); }

}  // namespace fanout::internal
