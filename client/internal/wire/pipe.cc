#include "fanout/client/internal/wire/pipe.h"

#include <algorithm>
#include <span>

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

Pipe::Pipe(Scheduler& loop, const Address& address, TlsContext* tls, Duration patience,
           Listener& listener)
    : loop_(loop), listener_(listener), tls_context_(tls) {
  socket_.emplace(loop, address, patience, static_cast<Socket::Listener&>(*this));
}

void Pipe::flush() {
  if (tls_ && !plain_.empty()) {
    tls_->send(plain_);
    plain_.clear();
  }
  write_wire();
  if (plain_.capacity() + wire_.capacity() > kKeptBytes && !shrink_timer_.armed() &&
      !loop_.options().virtual_time) {
    loop_.set_timer(shrink_timer_, loop_.now() + spares::kLife);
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
  connected_ = true;
  if (tls_context_ != nullptr) tls_.emplace(*tls_context_, wire_);
  socket_writable();
}

void Pipe::socket_received(std::string_view bytes) {
  heard_ = true;
  if (!tls_) return listener_.pipe_received(bytes);
  const bool was_established = tls_->established();
  const absl::Status status = tls_->receive(bytes, [&](std::string_view plain) {
    listener_.pipe_received(plain);
    return socket_.has_value();
  });
  write_wire();
  if (!socket_) return;
  if (!status.ok()) return listener_.pipe_failed(to_std(status.message()));
  if (!was_established && writable()) listener_.pipe_writable();
}

void Pipe::socket_writable() {
  blocked_ = false;
  write_wire();
  if (writable()) listener_.pipe_writable();
}

}  // namespace fanout::internal
