#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/loop/metadata.h"

// The headers of W3C Trace Context.
namespace fanout::internal {

struct Traceparent {
  std::array<std::uint8_t, 16> trace_id{};
  std::uint64_t span_id = 0;
  bool sampled = false;
};

std::optional<Traceparent> parse_traceparent(std::string_view text);
std::array<char, 55> format_traceparent(const Traceparent& parent);

// In lower-case hexadecimal.
std::string to_string(const std::array<std::uint8_t, 16>& trace_id);

// As much of a caller's headers as is valid, to pass on to backends.
Metadata trace_headers(std::string_view traceparent, std::string_view tracestate);

}  // namespace fanout::internal
