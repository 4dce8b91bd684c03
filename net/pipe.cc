#include "fanout/net/pipe.h"

#include <algorithm>
#include <span>
#include <utility>

#include "fanout/base/spares.h"
#include "fanout/base/text.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

// Buffers that a burst has made larger are given back.
constexpr std::size_t kKeptBytes = std::size_t{16} << 10;

std::string join_from(std::size_t offset, std::span<const std::string_view> pieces) {
  std::size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  std::string rest;
  rest.reserve(size - offset);
  for (const std::string_view piece : pieces) {
    const std::size_t skipped = std::min(offset, piece.size());
    rest += piece.substr(skipped);
    offset -= skipped;
  }
  return rest;
}

}  // namespace

Pipe::Pipe(Scheduler& loop, const Address& address, PipeOptions options, Listener& listener)
    : loop_(loop), listener_(&listener), options_(std::move(options)) {
  socket_.emplace(loop, address, options_.ack_timeout, static_cast<Socket::Listener&>(*this));
}

std::string Pipe::connect_hint() const {
  if (state_ == State::kHelloSent) {
    return "; if the server speaks plaintext, set ServiceOptions::security to fanout::Plaintext{}";
  }
  if (state_ == State::kOpen && !tls_) {
    return "; if the server speaks TLS, set ServiceOptions::security to fanout::Tls{}";
  }
  if (tls_ && tls_->certificate_requested()) {
    return "; the server asked for a certificate that it trusts: see Tls::certificate_file";
  }
  return {};
}

void Pipe::close() {
  state_ = State::kClosed;
  socket_.reset();
}

void Pipe::flush() {
  if (tls_ && !plain_.empty()) {
    tls_->send(plain_);
    plain_.clear();
  }
  write_wire();
  if (plain_.capacity() + wire_.capacity() > kKeptBytes) {
    loop_.set_housekeeping_timer(shrink_timer_, spares::kLife);
  }
}

void Pipe::shrink() {
  plain_.shrink_to_fit();
  wire_.shrink_to_fit();
}

void Pipe::write_wire() {
  if (!socket_ || blocked_ || (wire_.empty() && !has_loans())) return;
  const std::string_view wire = wire_;
  std::size_t place = 0;
  pieces_.clear();
  for (const Loan& loan : loans_) {
    pieces_.insert(pieces_.end(), {wire.substr(place, loan.place - place), loan.bytes});
    place = loan.place;
  }
  pieces_.push_back(wire.substr(place));

  const std::size_t taken = socket_->write(pieces_);
  blocked_ = taken < wire.size() + lent_bytes_;
  if (blocked_ && has_loans()) {
    wire_ = join_from(taken, pieces_);
  } else {
    wire_.erase(0, taken);
  }
  loans_.clear();
  lent_bytes_ = 0;
}

void Pipe::lend(std::string_view bytes) {
  if (tls_) return append(bytes);
  loans_.push_back({wire_.size(), bytes});
  lent_bytes_ += bytes.size();
}

void Pipe::expect(std::size_t bytes) {
  // Most of a record may have been read already.
  const std::size_t held = tls_ ? SSL3_RT_MAX_PACKET_SIZE : 0;
  if (socket_) socket_->expect(bytes - std::min(bytes, held));
}

void Pipe::socket_connected() {
  if (options_.tls == nullptr) {
    state_ = State::kOpen;
    return listener_->pipe_opened();
  }
  state_ = State::kHelloSent;
  tls_.emplace(*options_.tls, options_.server_name, options_.protocols, wire_);
  write_wire();
}

void Pipe::socket_received(std::string_view bytes) {
  if (!tls_) return listener_->pipe_received(bytes);
  if (state_ == State::kHelloSent) state_ = State::kShakingHands;
  const absl::Status status = tls_->receive(bytes, [&](std::string_view plain) {
    open_if_established();  // The first data may come with the end of the handshake.
    if (state_ == State::kOpen) listener_->pipe_received(plain);
    return state_ == State::kOpen;
  });
  write_wire();
  if (state_ == State::kClosed) return;
  if (!status.ok()) {
    return listener_->pipe_failed(to_std(status.message()), tls_->closed_by_server());
  }
  open_if_established();
}

void Pipe::open_if_established() {
  if (state_ != State::kShakingHands || !tls_ || !tls_->established()) return;
  state_ = State::kOpen;
  listener_->pipe_opened();
}

void Pipe::socket_writable() {
  blocked_ = false;
  write_wire();
  if (writable()) listener_->pipe_writable();
}

// Anybody on the way can end TCP, so under TLS only close_notify is an orderly end.
void Pipe::socket_ended() {
  listener_->pipe_failed("the server closed the connection", /*orderly=*/!tls_);
}

void Pipe::socket_failed(const std::string& cause) {
  listener_->pipe_failed(cause, /*orderly=*/false);
}

}  // namespace fanout::internal
