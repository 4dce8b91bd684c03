#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "fanout/loop/clock.h"
#include "fanout/web/request.h"

// This folder serves RPCs. An RpcRoute finds the caller's Dialect, and makes a ServedCall, which
// runs middleware and handler between a MessageReader and a ReplyWriter. status_mapping.h says what
// an exception means, and ending.h how each protocol words that.
namespace fanout::web::internal {

enum class RpcWire : std::uint8_t {
  kGrpc,           // Each message has a prefix, and the status is in HTTP trailers.
  kGrpcWeb,        // The same, but the trailers are the body's last message.
  kGrpcWebText,    // The same, in base64.
  kConnectUnary,   // The body is the message, and the status is HTTP's.
  kConnectStream,  // As gRPC-Web, with a last message in JSON.
};

// How one caller speaks.
struct Dialect {
  Dialect(std::string_view type, RpcWire its_wire, bool json);

  // The headers that name how messages are compressed, and how they may be.
  [[nodiscard]] std::string_view encoding_header() const;
  [[nodiscard]] std::string_view accept_header() const;

  std::string_view content_type;
  RpcWire wire;
  bool is_json;
  Headers head;  // Of a reply with no metadata.
};

// By its Content-Type, or for a GET by its query. Null if it is no RPC.
const Dialect* dialect_of(const Request& request);

// What a request says of how long its caller will wait.
struct CallerTimeout {
  std::optional<Duration> timeout{};
  std::string_view malformed_header{};  // Empty if there is none.
};
CallerTimeout timeout_of(const Request& request);

// Whether a header belongs to HTTP or to one of the protocols, and so is no metadata. `name` is in
// lower case.
bool is_protocol_header(std::string_view name);

}  // namespace fanout::web::internal
