#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/loop/clock.h"
#include "fanout/loop/metadata.h"

// How gRPC spells things in HTTP/2.
namespace fanout::internal {

// Rounds up to three digits of microseconds, so that calls with much the same time left send the
// same header, which HPACK then reduces to one byte.
Duration round_timeout(Duration left);

// The value of grpc-timeout, rounded likewise.
std::string format_timeout(Duration left);

// The way back. Nothing if it is malformed.
std::optional<Duration> parse_timeout(std::string_view text);

// The value of grpc-message. A long one is cut, since callers drop a reply with large metadata.
std::string format_message(std::string_view message);

// From the values of grpc-status and grpc-message.
absl::Status parse_status(std::string_view code, std::string_view message);

// For a response that is not gRPC. `what` tells what it came with.
absl::Status status_of_http(int http_status, std::string_view what);

absl::Status status_of_reset(std::uint32_t http2_error);

inline bool is_binary_key(std::string_view key) { return key.ends_with("-bin"); }

// The value of a "-bin" header, and the way back. A header may hold several, between commas.
std::string encode_binary(std::string_view bytes);
absl::Status add_received(Metadata& metadata, std::string_view key, std::string_view value);

}  // namespace fanout::internal
