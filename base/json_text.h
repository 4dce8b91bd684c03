#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <string>
#include <string_view>

// JSON's strings and numbers, spelled as Protocol Buffers spells them. Each appends to `out`.
namespace fanout::internal {

// With its quotes. Invalid UTF-8 becomes U+FFFD. Besides what JSON requires, it escapes < and > and
// the invisible characters, so that the text cannot end a <script> or restyle a log line.
void append_json_string(std::string& out, std::string_view text);

// The same, without the quotes.
void append_json_characters(std::string& out, std::string_view text);

// What JSON has no number for is a string: "NaN", "Infinity" or "-Infinity".
void append_json_number(std::string& out, double number);
void append_json_number(std::string& out, float number);

template <std::integral Integer>
void append_json_number(std::string& out, Integer number) {
  std::array<char, 24> digits{};
  const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  out.append(digits.data(), end - digits.data());
}

}  // namespace fanout::internal
