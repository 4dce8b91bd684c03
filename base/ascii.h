#pragma once

#include <algorithm>
#include <array>
#include <string_view>

// ASCII text, as in headers and HTML. Abseil's helpers cannot run in the compiler, where literals
// are checked, and Debian's take a string_view of their own.
namespace fanout::ascii {

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }
constexpr bool is_letter(char c) { return to_lower(c) >= 'a' && to_lower(c) <= 'z'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_space(char c) {
  return c == ' ' || c == '\t' || c == '\n' || c == '\r' || c == '\f';
}

constexpr bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && std::equal(a.begin(), a.end(), b.begin(), [](char x, char y) {
           return to_lower(x) == to_lower(y);
         });
}

// Ignores case.
constexpr bool begins_with(std::string_view text, std::string_view word) {
  return equal_ignoring_case(text.substr(0, word.size()), word);
}

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// Takes everything up to the first `separator` off `text` and returns it. Drops the separator.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(taken.size() + 1, text.size()));
  return taken;
}

using ByteSet = std::array<bool, 256>;

constexpr ByteSet alphanumerics_and(std::string_view others) {
  ByteSet set{};
  for (int c = 'a'; c <= 'z'; ++c) set[c] = set[c - 'a' + 'A'] = true;
  for (int c = '0'; c <= '9'; ++c) set[c] = true;
  for (const char c : others) set[static_cast<unsigned char>(c)] = true;
  return set;
}

// Whether `text` can be the name of a header or cookie.
inline bool is_token(std::string_view text) {
  static constexpr ByteSet kAllowed = alphanumerics_and("-!#$%&'*+.^_`|~");
  return !text.empty() &&
         std::all_of(text.begin(), text.end(), [](unsigned char c) { return kAllowed[c]; });
}

}  // namespace fanout::ascii
