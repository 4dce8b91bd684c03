#include "fanout/web/internal/server/listener.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <boost/asio/post.hpp>
#include <cerrno>
#include <chrono>
#include <string>
#include <system_error>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/log.h"
#include "fanout/web/internal/server/dispatcher.h"

namespace fanout::web::internal {
namespace {

using boost::asio::ip::tcp;

constexpr int kNoSocket = -1;
constexpr int kAcceptsPerTurn = 256;
constexpr Duration kHandoffTimeout = std::chrono::milliseconds(50);
constexpr Duration kRetryDelay = std::chrono::milliseconds(100);

}  // namespace

// A connection on its way to another loop. It belongs to whichever of the two takes `socket` first.
struct Listener::Handoff {
  std::atomic<int> socket;
  tcp::endpoint peer;
  Listener* receiver;
  TimePoint due;
};

Listener::Listener(boost::asio::io_context& io, tcp::acceptor& port, Group& group)
    : io_(io), acceptor_(io), group_(group) {
  const int copy = fcntl(port.native_handle(), F_DUPFD_CLOEXEC, 0);
  if (copy < 0) throw std::system_error(errno, std::generic_category(), "cannot listen");
  acceptor_.assign(port.local_endpoint().protocol(), copy);
  acceptor_.non_blocking(true);
  group.members.push_back(this);
}

void Listener::start(Dispatcher& dispatcher) {
  dispatcher_ = &dispatcher;
  is_responsive_ = true;
  await_connections();
}

void Listener::await_connections() {
  acceptor_.async_wait(tcp::acceptor::wait_read, [this](boost::system::error_code /*error*/) {
    if (!acceptor_.is_open()) return;
    const int error = accept_queued(kAcceptsPerTurn);
    if (error == 0) return await_connections();
    // Most likely we are out of descriptors. Trying again at once would spin.
    fanout::internal::report(Diagnostic::Kind::kWarning,
                             "cannot accept: " + std::generic_category().message(error));
    fanout::internal::Scheduler& scheduler = dispatcher_->scheduler();
    scheduler.set_timer(retry_timer_, scheduler.now() + kRetryDelay);
  });
}

// Returns 0, or the errno of a failure. Asio's accept would tie the socket to this loop.
int Listener::accept_queued(int most) {
  for (int i = 0; i < most; ++i) {
    tcp::endpoint peer;
    auto size = static_cast<socklen_t>(peer.capacity());
    const int socket = accept4(acceptor_.native_handle(), peer.data(), &size, SOCK_CLOEXEC);
    if (socket >= 0) {
      deal(socket, peer);
    } else if (errno != ECONNABORTED) {
      return errno == EAGAIN ? 0 : errno;
    }
  }
  return 0;
}

void Listener::deal(int socket, const tcp::endpoint& peer) {
  Listener* receiver = group_.members[group_.turn++ % group_.members.size()];
  if (receiver == this || !receiver->is_responsive_) return adopt(socket, peer);

  fanout::internal::Scheduler& scheduler = dispatcher_->scheduler();
  const auto handoff = std::make_shared<Handoff>();
  handoff->socket = socket;
  handoff->peer = peer;
  handoff->receiver = receiver;
  handoff->due = scheduler.now() + kHandoffTimeout;
  if (handoffs_.empty()) scheduler.set_timer(handoff_timer_, handoff->due);
  handoffs_.push_back(handoff);
  boost::asio::post(receiver->io_, [receiver, handoff] {
    if (receiver->dispatcher_ != nullptr) receiver->take(*handoff);
  });
}

void Listener::adopt(int socket, const tcp::endpoint& peer) {
  dispatcher_->adopt(socket, peer.address().to_string(), peer.address().is_v6());
}

// Returns false if the other loop was first.
bool Listener::take(Handoff& handoff) {
  const int socket = handoff.socket.exchange(kNoSocket);
  if (socket != kNoSocket) adopt(socket, handoff.peer);
  return socket != kNoSocket;
}

void Listener::take_back_overdue() {
  fanout::internal::Scheduler& scheduler = dispatcher_->scheduler();
  for (; !handoffs_.empty() && handoffs_.front()->due <= scheduler.now(); handoffs_.pop_front()) {
    if (take(*handoffs_.front())) handoffs_.front()->receiver->pass_over_until_it_runs();
  }
  if (!handoffs_.empty()) scheduler.set_timer(handoff_timer_, handoffs_.front()->due);
}

// From any thread.
void Listener::pass_over_until_it_runs() {
  if (!is_responsive_.exchange(false)) return;
  boost::asio::post(io_, [this] { is_responsive_ = dispatcher_ != nullptr; });
}

void Listener::stop_accepting() {
  // Clients in the kernel's queue take themselves for accepted.
  if (dispatcher_ != nullptr && acceptor_.is_open()) accept_queued(SOMAXCONN);
  retry_timer_.cancel();
  acceptor_.close();
}

void Listener::close() {
  retry_timer_.cancel();
  handoff_timer_.cancel();
  acceptor_.close();
  dispatcher_ = nullptr;
  for (; !handoffs_.empty(); handoffs_.pop_front()) {
    const int socket = handoffs_.front()->socket.exchange(kNoSocket);
    if (socket != kNoSocket) ::close(socket);
  }
}

}  // namespace fanout::web::internal
