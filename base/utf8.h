#pragma once

#include <bit>
#include <cstddef>
#include <string_view>

namespace fanout::internal {

struct Utf8Sequence {
  std::size_t size;
  bool valid;
};

// The sequence that starts `text`, whose first byte is not ASCII (RFC 3629, section 4). An invalid
// one is cut as browsers cut it: at the first byte that cannot continue it.
inline Utf8Sequence read_utf8_sequence(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0xC2 || lead > 0xF4) return {1, false};
  const auto size = static_cast<std::size_t>(std::countl_one(lead));
  unsigned low = 0x80;
  unsigned high = 0xBF;
  if (lead == 0xE0) low = 0xA0;   // Overlong.
  if (lead == 0xF0) low = 0x90;   // Overlong.
  if (lead == 0xED) high = 0x9F;  // A surrogate.
  if (lead == 0xF4) high = 0x8F;  // Past U+10FFFF.
  for (std::size_t i = 1; i < size; ++i) {
    if (i == text.size()) return {i, false};
    const auto next = static_cast<unsigned char>(text[i]);
    if (next < low || next > high) return {i, false};
    low = 0x80;
    high = 0xBF;
  }
  return {size, true};
}

// The offset of the first sequence of `text` that is not UTF-8, or npos.
std::size_t find_invalid_utf8(std::string_view text);

}  // namespace fanout::internal
