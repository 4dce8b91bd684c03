#include "fanout/base/json_text.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>

#include "fanout/base/utf8.h"

namespace fanout::internal {
namespace {

// How many bytes at the start of `text` are ASCII that needs no escape.
std::size_t count_plain(std::string_view text) {
  using Block = signed char __attribute__((vector_size(16)));
  std::size_t at = 0;
  for (; at + sizeof(Block) <= text.size(); at += sizeof(Block)) {
    Block block;
    std::memcpy(&block, text.data() + at, sizeof block);
    // Bytes past ASCII are negative, and so below the space too.
    const auto special = (block < ' ') | (block == '"') | (block == '\\') | (block == '<') |
                         (block == '>') | (block == 0x7F);
    const auto [low, high] = std::bit_cast<std::array<std::uint64_t, 2>>(special);
    if ((low | high) != 0) break;
  }
  static constexpr auto kIsPlain = [] {
    std::array<bool, 256> table{};
    for (int c = ' '; c < 0x7F; ++c) table[c] = c != '"' && c != '\\' && c != '<' && c != '>';
    return table;
  }();
  while (at < text.size() && kIsPlain[static_cast<unsigned char>(text[at])]) ++at;
  return at;
}

// Control characters, line separators, and the marks that change the direction of text.
bool is_invisible(char32_t c) {
  constexpr std::array<std::pair<char32_t, char32_t>, 6> kRanges = {{{0x80, 0x9F},
                                                                     {0xAD, 0xAD},
                                                                     {0x200B, 0x200F},
                                                                     {0x2028, 0x202E},
                                                                     {0x2060, 0x206F},
                                                                     {0xFEFF, 0xFEFF}}};
  return std::ranges::any_of(kRanges,
                             [&](auto range) { return c >= range.first && c <= range.second; });
}

char32_t code_point(std::string_view sequence) {
  char32_t c = static_cast<unsigned char>(sequence[0]) & (0x7FU >> sequence.size());
  for (const char next : sequence.substr(1)) c = c << 6 | (static_cast<unsigned char>(next) & 0x3F);
  return c;
}

// `c` is below U+10000.
void append_escape(std::string& out, char32_t c) {
  constexpr std::string_view kShort = "\"\\\b\f\n\r\t";
  constexpr std::string_view kLetters = "\"\\bfnrt";
  constexpr std::string_view kHex = "0123456789abcdef";
  const std::size_t index = c < 0x80 ? kShort.find(static_cast<char>(c)) : std::string_view::npos;
  if (index != std::string_view::npos) {
    out += {'\\', kLetters[index]};
  } else {
    out += {'\\', 'u', kHex[c >> 12], kHex[c >> 8 & 15], kHex[c >> 4 & 15], kHex[c & 15]};
  }
}

// Appends the first character of `text`, which is not plain, and returns its size.
std::size_t append_other(std::string& out, std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) {
    append_escape(out, lead);
    return 1;
  }
  const auto [size, valid] = read_utf8_sequence(text);
  const std::string_view sequence = valid ? text.substr(0, size) : "\uFFFD";
  if (const char32_t c = code_point(sequence); is_invisible(c)) {
    append_escape(out, c);
  } else {
    out += sequence;
  }
  return size;
}

// As %g does, with as many digits as the type always keeps, or with more if those lose the number.
template <class Real>
void append_real(std::string& out, Real number) {
  using Limits = std::numeric_limits<Real>;
  if (!std::isfinite(number)) {
    const std::string_view infinity = number > 0 ? "Infinity" : "-Infinity";
    return append_json_string(out, std::isnan(number) ? "NaN" : infinity);
  }
  std::array<char, 32> buffer{};
  char* const first = buffer.data();
  char* const last = first + buffer.size();

  // Most numbers are short, and then the far quicker search for the shortest text gives the same.
  if (std::abs(number) >= 1e-3) {
    const auto [end, error] =
        std::to_chars(first, first + Limits::digits10, number, std::chars_format::fixed);
    if (error == std::errc()) {
      out.append(first, end - first);
      return;
    }
  }
  char* end = std::to_chars(first, last, number, std::chars_format::general, Limits::digits10).ptr;
  Real read_back = 0;
  std::from_chars(first, end, read_back);
  if (read_back != number) {
    end = std::to_chars(first, last, number, std::chars_format::general, Limits::max_digits10).ptr;
  }
  out.append(first, end - first);
}

}  // namespace

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  append_json_characters(out, text);
  out += '"';
}

void append_json_characters(std::string& out, std::string_view text) {
  while (!text.empty()) {
    std::size_t taken = count_plain(text);
    if (taken > 0) {
      out.append(text.substr(0, taken));
    } else {
      taken = append_other(out, text);
    }
    text.remove_prefix(taken);
  }
}

void append_json_number(std::string& out, double number) { append_real(out, number); }

void append_json_number(std::string& out, float number) { append_real(out, number); }

}  // namespace fanout::internal
