#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/net/tls_context.h"

namespace fanout::internal {

// One connection's TLS, from bytes to bytes. It does no I/O, so a turn's records leave in one
// write.
class TlsSession {
 public:
  // Is given all that is to be sent.
  using ToWire = std::function<void(std::string_view)>;

  TlsSession(TlsContext& context, ToWire to_wire);

  // A client begins with this. `protocols` is what to offer by ALPN.
  void send_hello(std::string server_name, std::string_view protocols);

  bool established() const { return state_ != State::kShakingHands; }

  // Once established: what the server chose by ALPN, if anything.
  std::string_view protocol() const;

  // Whether the peer has said that it sends no more (close_notify).
  bool closed_by_peer() const { return state_ == State::kClosedByPeer; }

  // Whether the server has asked for the client's own certificate.
  bool certificate_requested() const { return certificate_requested_; }

  // Takes bytes from the peer. `deliver` gets what they decrypt to, and returns whether to go on.
  absl::Status receive(std::string_view bytes, absl::FunctionRef<bool(std::string_view)> deliver);

  // Only once established.
  void send(std::string_view plain);
  void send_close_notify();

  // The DNS names, URIs and addresses of mail in the peer's certificate, or else its common name.
  std::vector<std::string> peer_names() const;

 private:
  enum class State : std::uint8_t { kShakingHands, kEstablished, kClosedByPeer };

  static BIO_METHOD* bio_method();
  absl::Status shake_hands();
  absl::Status explain(int result);

  const ToWire to_wire_;
  std::string server_name_;
  std::string_view unread_;
  SslPtr ssl_;
  State state_ = State::kShakingHands;
  bool certificate_requested_ = false;
};

}  // namespace fanout::internal
