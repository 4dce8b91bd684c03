#include "fanout/client/internal/http2/pipe.h"

#include "fanout/loop/internal/text.h"

namespace fanout::internal {

Pipe::Pipe(Scheduler& loop, const Address& address, TlsContext* tls, Duration patience,
           Listener& listener)
    : listener_(listener), tls_context_(tls) {
  socket_.emplace(loop, address, patience, static_cast<Socket::Listener&>(*this));
}

void Pipe::flush() {
  if (tls_ && !plain_.empty()) {
    tls_->send(plain_);
    plain_.clear();
  }
  write_wire();
}

void Pipe::write_wire() {
  if (!socket_ || blocked_ || wire_.empty()) return;
  wire_.erase(0, socket_->write(wire_));
  blocked_ = !wire_.empty();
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
