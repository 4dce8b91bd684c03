#pragma once

#include <absl/strings/charconv.h>

#include <charconv>
#include <cstdint>
#include <limits>
#include <string_view>
#include <system_error>

#include "fanout/json/reader.h"

// The values of numbers, from their text. `reader` is only there to fail.
namespace fanout::internal {

inline bool is_json_number(std::string_view text) {
  return !text.empty() && JsonReader::number_length(text) == text.size();
}

// The absolute value of an integer in any notation, such as 1e18 or 2.0. It is exact, as it would
// not be by way of a double.
std::uint64_t magnitude_of(const JsonReader& reader, std::string_view text);

template <class T>
T to_integer(const JsonReader& reader, std::string_view text) {
  T integer = 0;
  const auto result = std::from_chars(text.begin(), text.end(), integer);
  if (result.ptr == text.end() && result.ec == std::errc()) return integer;

  const std::uint64_t magnitude = magnitude_of(reader, text);
  const bool is_negative = text.starts_with('-');
  const std::uint64_t most = is_negative
                                 ? 0 - static_cast<std::uint64_t>(std::numeric_limits<T>::min())
                                 : static_cast<std::uint64_t>(std::numeric_limits<T>::max());
  if (magnitude > most) reader.fail("the number is out of range");
  return static_cast<T>(is_negative ? 0 - magnitude : magnitude);
}

template <class T>
T to_floating(const JsonReader& reader, std::string_view text) {
  if (!is_json_number(text)) {
    if (text == "NaN") return std::numeric_limits<T>::quiet_NaN();
    if (text == "Infinity") return std::numeric_limits<T>::infinity();
    if (text == "-Infinity") return -std::numeric_limits<T>::infinity();
    reader.fail("expected a number");
  }
  T number = 0;
  const auto result = absl::from_chars(text.data(), text.data() + text.size(), number);
  // One that is too small becomes zero.
  if (result.ec != std::errc() && number != 0) reader.fail("the number is out of range");
  return number;
}

}  // namespace fanout::internal
