#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <string>
#include <string_view>

#include "fanout/web/internal/template/function.h"
#include "fanout/web/value.h"

// What the simplest things mean for a settled value. It is what they mean in Python, and so in
// Jinja.
namespace fanout::web::internal::templates {

bool is_true(const Value& value);

// For numbers, for text, or for bools. An undefined value is equal only to another.
std::partial_ordering compare(const Value& a, const Value& b);

// The text of a scalar, which is valid while both the value and `digits` are.
using Digits = std::array<char, 32>;
std::string_view text_of(const Value& value, Digits& digits);
std::string text_of(const Value& value);

// `symbol` is one of + - * / % or 'd' for //. Throws ValueError on overflow or division by zero.
Value calculate(char symbol, const Value& a, const Value& b);

// To `places` after the point, with a half going to the even neighbour.
Value round_to_even(const Value& number, std::int64_t places);

// As Python's `pattern % arguments`, for %s, %d, %x, %f, %e and %g.
std::string format(std::string_view pattern, const Value& arguments);

// Text as its characters, and back.
std::wstring decode(std::string_view text);
std::string encode(std::wstring_view text);

// For all of Unicode. The last two make the first letter upper case, of the text or of each word,
// and the others lower case.
enum class Case : std::uint8_t { kLower, kUpper, kCapitalized, kTitle };
std::string change_case(std::string_view text, Case wanted);

}  // namespace fanout::web::internal::templates
