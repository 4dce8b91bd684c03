#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "fanout/net/tls_context.h"

namespace fanout::internal {

// One connection's TLS, from bytes to bytes. It does no I/O, so a turn's records leave in one
// write.
class TlsSession {
 public:
  // All that is to be sent, beginning with the ClientHello, is appended to `wire`.
  TlsSession(TlsContext& context, std::string server_name, std::string_view protocols,
             std::string& wire);

  bool established() const { return state_ != State::kShakingHands; }

  // Once established: what the server chose by ALPN, if anything.
  std::string_view protocol() const;

  // Whether the server has said that it sends no more (close_notify).
  bool closed_by_server() const { return state_ == State::kClosedByServer; }

  // Whether the server has asked for the client's own certificate.
  bool certificate_requested() const { return certificate_requested_; }

  // Takes bytes from the server. `deliver` gets what they decrypt to, and returns whether to go on.
  absl::Status receive(std::string_view bytes, absl::FunctionRef<bool(std::string_view)> deliver);

  // Only once established.
  void send(std::string_view plain);

 private:
  enum class State : std::uint8_t { kShakingHands, kEstablished, kClosedByServer };

  static BIO_METHOD* bio_method();
  absl::Status shake_hands();
  absl::Status explain(int result);

  const std::string server_name_;
  std::string& wire_;
  std::string_view unread_;
  SslPtr ssl_;
  State state_ = State::kShakingHands;
  bool certificate_requested_ = false;
};

}  // namespace fanout::internal
