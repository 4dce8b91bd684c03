#include "fanout/json/numbers.h"

#include <algorithm>
#include <cstddef>
#include <string>

#include "fanout/base/ascii.h"

namespace fanout::internal {
namespace {

// The value of what follows the "e". One that is beyond any text's length is as good as its own.
std::int64_t exponent_of(std::string_view text) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 48;
  std::int64_t exponent = 0;
  for (const char c : text) {
    if (ascii::is_digit(c)) exponent = std::min((exponent * 10) + (c - '0'), kHuge);
  }
  return text.starts_with('-') ? -exponent : exponent;
}

}  // namespace

std::uint64_t magnitude_of(const JsonReader& reader, std::string_view text) {
  if (!is_json_number(text)) reader.fail("expected a number");
  if (text.starts_with('-')) text.remove_prefix(1);
  const std::size_t e = std::min(text.find_first_of("eE"), text.size());
  std::string_view fraction = text.substr(0, e);
  const std::string_view whole = ascii::take_until(fraction, '.');

  // The number is digits × 10^exponent, and the last of the digits is not zero.
  std::string digits = std::string(whole).append(fraction);
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.empty()) return 0;
  const std::int64_t exponent = exponent_of(text.substr(std::min(e + 1, text.size()))) +
                                std::ssize(whole) - std::ssize(digits);
  if (exponent < 0) reader.fail("expected an integer");

  constexpr std::int64_t kTooManyZeros = std::numeric_limits<std::uint64_t>::digits10 + 1;
  digits.append(std::min(exponent, kTooManyZeros), '0');
  std::uint64_t magnitude = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), magnitude).ec != std::errc()) {
    reader.fail("the number is out of range");
  }
  return magnitude;
}

}  // namespace fanout::internal
