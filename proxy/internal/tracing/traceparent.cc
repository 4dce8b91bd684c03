#include "fanout/proxy/internal/tracing/traceparent.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace fanout::internal {
namespace {

constexpr std::string_view kShape = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
constexpr std::size_t kTraceIdAt = 3;
constexpr std::size_t kSpanIdAt = 36;
constexpr std::size_t kFlagsAt = 53;

// What the standard asks every system to pass on. More could push a call over its metadata limit.
constexpr std::size_t kMostStateBytes = 512;

constexpr auto kHexOfByte = [] {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::array<std::array<char, 2>, 256> table{};
  for (std::size_t i = 0; i < table.size(); ++i) table[i] = {kDigits[i / 16], kDigits[i % 16]};
  return table;
}();

bool fits(char shape, char c) {
  return shape == '-' ? c == '-' : (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
}

std::uint64_t hexadecimal(std::string_view digits) {
  std::uint64_t value = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), value, 16);
  return value;
}

}  // namespace

std::optional<Traceparent> parse_traceparent(std::string_view text) {
  if (!std::ranges::equal(kShape, text.substr(0, kShape.size()), fits)) return std::nullopt;
  // Later versions may add fields.
  const bool has_more = text.size() > kShape.size();
  if (text.starts_with("ff") ||
      (has_more && (text.starts_with("00") || text[kShape.size()] != '-'))) {
    return std::nullopt;
  }
  Traceparent parent{.span_id = hexadecimal(text.substr(kSpanIdAt, 16)),
                     .sampled = (hexadecimal(text.substr(kFlagsAt, 2)) & 1U) != 0};
  for (std::size_t i = 0; i < parent.trace_id.size(); ++i) {
    parent.trace_id[i] =
        static_cast<std::uint8_t>(hexadecimal(text.substr(kTraceIdAt + (2 * i), 2)));
  }
  if (parent.span_id == 0 || parent.trace_id == Traceparent().trace_id) return std::nullopt;
  return parent;
}

std::string to_string(const std::array<std::uint8_t, 16>& trace_id) {
  return absl::BytesToHexString({reinterpret_cast<const char*>(trace_id.data()), trace_id.size()});
}

std::array<char, kShape.size()> format_traceparent(const Traceparent& parent) {
  std::array<char, kShape.size()> text{};
  text.fill('-');
  const auto put = [&](std::size_t position, std::uint8_t byte) {
    std::memcpy(&text[position], kHexOfByte[byte].data(), 2);
  };
  put(0, 0);
  for (std::size_t i = 0; i < 16; ++i) put(kTraceIdAt + (2 * i), parent.trace_id[i]);
  for (std::size_t i = 0; i < 8; ++i) put(kSpanIdAt + (2 * i), parent.span_id >> (56 - (8 * i)));
  put(kFlagsAt, parent.sampled ? 1 : 0);
  return text;
}

Metadata trace_headers(std::string_view traceparent, std::string_view tracestate) {
  if (!parse_traceparent(traceparent)) return {};
  Metadata headers{{"traceparent", std::string(traceparent.substr(0, kShape.size()))}};
  if (tracestate.size() > kMostStateBytes) {
    const std::size_t comma = tracestate.rfind(',', kMostStateBytes);
    tracestate = tracestate.substr(0, comma == std::string_view::npos ? 0 : comma);
  }
  std::string state(tracestate);
  std::ranges::replace(state, '\t', ' ');
  if (!state.empty() && std::ranges::all_of(state, absl::ascii_isprint)) {
    headers.add("tracestate", std::move(state));
  }
  return headers;
}

}  // namespace fanout::internal
