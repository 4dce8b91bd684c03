#include "fanout/net/acceptor.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <boost/asio/post.hpp>
#include <cerrno>
#include <chrono>
#include <string>
#include <system_error>
#include <utility>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/log.h"

namespace fanout::internal {
namespace {

using boost::asio::ip::tcp;

constexpr int kNoSocket = -1;
constexpr int kAcceptsPerTurn = 256;
constexpr Duration kHandoffTimeout = std::chrono::milliseconds(50);
constexpr Duration kRetryDelay = std::chrono::milliseconds(100);

}  // namespace

// A connection on its way to another loop. It belongs to whichever of the two takes `socket` first.
struct Acceptor::Handoff {
  std::atomic<int> socket;
  tcp::endpoint peer;
  Acceptor* receiver;
  TimePoint due;
};

Acceptor::Acceptor(boost::asio::io_context& io, tcp::acceptor& port, Peers& peers)
    : io_(io), port_(io), peers_(peers) {
  const int copy = fcntl(port.native_handle(), F_DUPFD_CLOEXEC, 0);
  if (copy < 0) throw std::system_error(errno, std::generic_category(), "cannot listen");
  port_.assign(port.local_endpoint().protocol(), copy);
  port_.non_blocking(true);
  peers.members.push_back(this);
}

void Acceptor::start(Scheduler& loop, Adopt adopt) {
  loop_ = &loop;
  adopt_ = std::move(adopt);
  is_responsive_ = true;
  await_connections();
}

void Acceptor::await_connections() {
  port_.async_wait(tcp::acceptor::wait_read, [this](boost::system::error_code /*error*/) {
    if (!port_.is_open()) return;
    const int error = accept_queued(kAcceptsPerTurn);
    if (error == 0) return await_connections();
    // Most likely we are out of descriptors. Trying again at once would spin.
    report(Diagnostic::Kind::kWarning, "cannot accept: " + std::generic_category().message(error));
    loop_->set_timer(retry_timer_, loop_->now() + kRetryDelay);
  });
}

// Returns 0, or the errno of a failure. Asio's accept would tie the socket to this loop.
int Acceptor::accept_queued(int most) {
  for (int i = 0; i < most; ++i) {
    tcp::endpoint peer;
    auto size = static_cast<socklen_t>(peer.capacity());
    const int socket = accept4(port_.native_handle(), peer.data(), &size, SOCK_CLOEXEC);
    if (socket >= 0) {
      deal(socket, peer);
    } else if (errno != ECONNABORTED) {
      return errno == EAGAIN ? 0 : errno;
    }
  }
  return 0;
}

void Acceptor::deal(int socket, const tcp::endpoint& peer) {
  Acceptor* receiver = peers_.members[peers_.turn++ % peers_.members.size()];
  if (receiver == this || !receiver->is_responsive_)
    return adopt_(socket, peer.address().to_string());

  const auto handoff = std::make_shared<Handoff>();
  handoff->socket = socket;
  handoff->peer = peer;
  handoff->receiver = receiver;
  handoff->due = loop_->now() + kHandoffTimeout;
  if (handoffs_.empty()) loop_->set_timer(handoff_timer_, handoff->due);
  handoffs_.push_back(handoff);
  boost::asio::post(receiver->io_, [receiver, handoff] {
    if (receiver->loop_ != nullptr) receiver->take(*handoff);
  });
}

// Returns false if the other loop was first.
bool Acceptor::take(Handoff& handoff) {
  const int socket = handoff.socket.exchange(kNoSocket);
  if (socket != kNoSocket) adopt_(socket, handoff.peer.address().to_string());
  return socket != kNoSocket;
}

void Acceptor::take_back_overdue() {
  for (; !handoffs_.empty() && handoffs_.front()->due <= loop_->now(); handoffs_.pop_front()) {
    if (take(*handoffs_.front())) handoffs_.front()->receiver->pass_over_until_it_runs();
  }
  if (!handoffs_.empty()) loop_->set_timer(handoff_timer_, handoffs_.front()->due);
}

// From any thread.
void Acceptor::pass_over_until_it_runs() {
  if (!is_responsive_.exchange(false)) return;
  boost::asio::post(io_, [this] { is_responsive_ = loop_ != nullptr; });
}

void Acceptor::stop_accepting() {
  // Clients in the kernel's queue take themselves for accepted.
  if (loop_ != nullptr && port_.is_open()) accept_queued(SOMAXCONN);
  retry_timer_.cancel();
  port_.close();
}

void Acceptor::close() {
  retry_timer_.cancel();
  handoff_timer_.cancel();
  port_.close();
  loop_ = nullptr;
  for (; !handoffs_.empty(); handoffs_.pop_front()) {
    const int socket = handoffs_.front()->socket.exchange(kNoSocket);
    if (socket != kNoSocket) ::close(socket);
  }
}

}  // namespace fanout::internal
