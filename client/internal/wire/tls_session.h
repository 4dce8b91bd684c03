#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <string>
#include <string_view>

#include "fanout/client/internal/wire/tls_context.h"

namespace fanout::internal {

// One connection's TLS, from bytes to bytes. It does no I/O, so a turn's records leave in one
// write.
class TlsSession {
 public:
  // All that is to be sent, beginning with the ClientHello, is appended to `wire`.
  TlsSession(TlsContext& context, std::string& wire);

  bool established() const { return established_; }

  // Whether the server has asked for the client's own certificate.
  bool certificate_requested() const { return certificate_requested_; }

  // Takes bytes from the server. `deliver` gets what they decrypt to, and returns whether to go on.
  absl::Status receive(std::string_view bytes, absl::FunctionRef<bool(std::string_view)> deliver);

  // Only once established.
  void send(std::string_view plain);

 private:
  static BIO_METHOD* bio_method();
  absl::Status shake_hands();
  absl::Status explain(int result) const;

  const std::string server_name_;
  std::string& wire_;
  std::string_view unread_;
  SslPtr ssl_;
  bool established_ = false;
  bool certificate_requested_ = false;
};

}  // namespace fanout::internal
