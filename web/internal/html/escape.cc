#include "fanout/web/internal/html/escape.h"

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace fanout::web::internal {
namespace {

constexpr std::string_view kReplacementCharacter = "\xEF\xBF\xBD";

struct Sequence {
  std::size_t size;
  bool valid;
};

// The UTF-8 sequence at the start of `text`, whose first byte is not ASCII. An invalid one is cut
// as browsers cut it: at the first byte that cannot continue it.
Sequence read_sequence(std::string_view text) {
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

// The index of the first byte from `at` on that is one of kSpecial or not ASCII, or the size.
// Looks at 16 bytes at a time, with the compiler's portable vectors.
template <char... kSpecial>
std::size_t find_special(std::string_view text, std::size_t at) {
  static_assert(std::endian::native == std::endian::little);
  using Block = signed char __attribute__((vector_size(16)));
  for (; at + sizeof(Block) <= text.size(); at += sizeof(Block)) {
    Block block;
    std::memcpy(&block, text.data() + at, sizeof block);
    const auto [low, high] =
        std::bit_cast<std::array<std::uint64_t, 2>>(((block < 0) | ... | (block == kSpecial)));
    if (low != 0) return at + (std::countr_zero(low) / 8);
    if (high != 0) return at + 8 + (std::countr_zero(high) / 8);
  }
  static constexpr auto kIsSpecial = [] {
    std::array<bool, 256> table{};
    for (int c = 0; c < 256; ++c) table[c] = ((c >= 0x80) || ... || (c == kSpecial));
    return table;
  }();
  while (at < text.size() && !kIsSpecial[static_cast<unsigned char>(text[at])]) ++at;
  return at;
}

template <char... kSpecial, typename Replace>
void append_escaped(std::string& out, std::string_view text, Replace replace) {
  std::size_t copied = 0;
  std::size_t at = 0;
  const auto substitute = [&](std::size_t size, std::string_view replacement) {
    out.append(text.data() + copied, at - copied).append(replacement);
    copied = at += size;
  };
  const auto at_ascii = [&] { return static_cast<unsigned char>(text[at]) < 0x80; };
  while ((at = find_special<kSpecial...>(text, at)) < text.size()) {
    if (at_ascii()) substitute(1, replace(text[at]));
    while (at < text.size() && !at_ascii()) {
      const Sequence sequence = read_sequence(text.substr(at));
      if (sequence.valid) {
        at += sequence.size;
      } else {
        substitute(sequence.size, kReplacementCharacter);
      }
    }
  }
  out.append(text.substr(copied));
}

std::string_view html_reference(char c) {
  switch (c) {
    case '&':
      return "&amp;";
    case '<':
      return "&lt;";
    case '>':
      return "&gt;";
    case '"':
      return "&quot;";
    case '\'':
      return "&#39;";
    default:
      return kReplacementCharacter;
  }
}

std::string_view json_escape(char c) {
  switch (c) {
    case '&':
      return "\\u0026";
    case '<':
      return "\\u003c";
    case '"':
      return "\\\"";
    case '\\':
      return "\\\\";
    case '\n':
      return "\\n";
    case '\r':
      return "\\r";
    default:
      return kReplacementCharacter;
  }
}

}  // namespace

void append_html(std::string& out, std::string_view text) {
  append_escaped<'&', '<', '>', '"', '\'', '\0'>(out, text, html_reference);
}

void append_script_string(std::string& out, std::string_view text) {
  append_escaped<'&', '<', '"', '\\', '\n', '\r', '\0'>(
      out, text, [](char c) { return c == '<' ? "\\x3c" : json_escape(c); });
}

void append_script_json(std::string& out, std::string_view text) {
  append_escaped<'&', '<', '\0'>(out, text, json_escape);
}

void append_utf8(std::string& out, std::string_view text) {
  append_escaped<>(out, text, [](char) { return std::string_view(); });
}

}  // namespace fanout::web::internal
