#include "fanout/web/internal/template/builtins/operations.h"

#include <absl/numeric/int128.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <boost/locale/encoding_utf.hpp>
#include <charconv>
#include <cmath>
#include <locale>

#include "fanout/base/ascii.h"
#include "fanout/base/text.h"

namespace fanout::web::internal::templates {
namespace {

using Kind = Value::Kind;

bool is_integer(const Value& value) {
  return value.kind() == Kind::kInt || value.kind() == Kind::kUnsigned;
}
bool is_number(const Value& value) { return is_integer(value) || value.kind() == Kind::kFloat; }
bool is_text(const Value& value) {
  return value.kind() >= Kind::kString && value.kind() <= Kind::kUrl;
}

// Wide enough for both an int64 and a uint64.
absl::int128 widen(const Value& integer) {
  if (integer.kind() == Kind::kUnsigned) return integer.as_unsigned();
  return integer.as_int();
}

Value narrow(absl::int128 integer) {
  if (integer < INT64_MIN || integer > UINT64_MAX) throw ValueError("the result is over 64 bits");
  if (integer < 0) return static_cast<std::int64_t>(integer);
  return static_cast<std::uint64_t>(integer);
}

// Python rounds a quotient down, so a remainder has the sign of the divisor.
Value calculate_exactly(char symbol, absl::int128 a, absl::int128 b) {
  if (symbol == '+') return narrow(a + b);
  if (symbol == '-') return narrow(a - b);
  if (symbol == '*') {
    const bool is_huge = std::abs(static_cast<double>(a) * static_cast<double>(b)) > 1e30;
    return narrow(is_huge ? absl::Int128Max() : a * b);
  }
  absl::int128 remainder = a % b;
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  return narrow(symbol == '%' ? remainder : (a - remainder) / b);
}

double calculate_roughly(char symbol, double a, double b) {
  if (symbol == '+') return a + b;
  if (symbol == '-') return a - b;
  if (symbol == '*') return a * b;
  if (symbol == '/') return a / b;
  double remainder = std::fmod(a, b);
  if (remainder != 0 && (remainder < 0) != (b < 0)) remainder += b;
  if (symbol == '%') return std::copysign(remainder, b);
  return std::copysign(std::round((a - remainder) / b), a / b);
}

std::string_view text_of_float(double real, Digits& digits) {
  if (std::isnan(real)) return "nan";
  const bool is_plain = real == 0 || (std::abs(real) >= 1e-4 && std::abs(real) < 1e16);
  const auto style = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  char* end = std::to_chars(digits.data(), digits.data() + digits.size(), real, style).ptr;
  if (is_plain && std::find(digits.data(), end, '.') == end) end = std::copy_n(".0", 2, end);
  return {digits.data(), end};
}

// `conversion` is one such as "%.2f".
std::string format_one(const std::string& conversion, const Value& value) {
  std::string out;
  const auto append = [&](const auto& argument) {
    if (!absl::FormatUntyped(&out, absl::UntypedFormatSpec(conversion),
                             {absl::FormatArg(argument)})) {
      throw ValueError("format does not support " + conversion);
    }
  };
  const char letter = conversion.back();
  if (letter == 's') {
    // Widths count characters and Abseil counts bytes, so lay out a stand-in for each character.
    const std::wstring text = decode(text_of(value));
    append(std::string(text.size(), 'x'));
    const auto kept = static_cast<std::size_t>(std::ranges::count(out, 'x'));
    if (kept > 0) out.replace(out.find('x'), kept, encode(text.substr(0, kept)));
  } else if (!is_number(value)) {
    throw ValueError(conversion + " needs a number");
  } else if (letter == 'f' || letter == 'e' || letter == 'g') {
    append(to_double(value));
  } else if (letter == 'd' && std::abs(to_double(value)) < 1e30) {
    append(is_integer(value) ? widen(value) : absl::int128(value.as_float()));
  } else if (ascii::to_lower(letter) == 'x' && is_integer(value) && widen(value) >= 0) {
    append(value.as_unsigned());
  } else {
    throw ValueError("format does not support " + conversion + " for " + text_of(value));
  }
  return out;
}

}  // namespace

double to_double(const Value& number) {
  return number.kind() == Kind::kFloat ? number.as_float() : static_cast<double>(widen(number));
}

int enum_number(const google::protobuf::EnumDescriptor& type, std::string_view name) {
  if (const auto* known = type.FindValueByName(std::string(name))) return known->number();
  int number = 0;
  if (absl::SimpleAtoi(fanout::internal::to_absl(name), &number)) return number;
  throw ValueError(std::string(type.full_name()) + " has no such name");
}

bool is_true(const Value& value) {
  switch (value.kind()) {
    case Kind::kNull:
      return false;
    case Kind::kFloat:
      return value.as_float() != 0;
    case Kind::kMessage:
      return true;
    case Kind::kList:
    case Kind::kMap:
    case Kind::kRecord:
      return value.size() > 0;
    default:
      return is_text(value) ? !value.text().empty() : value.as_int() != 0;
  }
}

std::partial_ordering compare(const Value& a, const Value& b) {
  if (is_text(a) && is_text(b)) return a.text() <=> b.text();
  if (is_integer(a) && is_integer(b)) {
    return a.kind() == b.kind() ? a.as_int() <=> b.as_int() : a.kind() <=> b.kind();
  }
  if (is_number(a) && is_number(b)) return to_double(a) <=> to_double(b);
  return a.kind() == b.kind() ? a.as_int() <=> b.as_int() : std::partial_ordering::unordered;
}

std::string_view text_of(const Value& value, Digits& digits) {
  char* const first = digits.data();
  switch (value.kind()) {
    case Kind::kNull:
      return "";
    case Kind::kBool:
      return value.as_bool() ? "True" : "False";
    case Kind::kInt:
      return {first, std::to_chars(first, first + digits.size(), value.as_int()).ptr};
    case Kind::kUnsigned:
      return {first, std::to_chars(first, first + digits.size(), value.as_unsigned()).ptr};
    case Kind::kFloat:
      return text_of_float(value.as_float(), digits);
    default:
      return value.text();
  }
}

std::string text_of(const Value& value) {
  Digits digits;
  return std::string(text_of(value, digits));
}

Value calculate(char symbol, const Value& a, const Value& b) {
  const bool divides = symbol == '/' || symbol == 'd' || symbol == '%';
  if (divides && to_double(b) == 0) throw ValueError("division by zero");
  if (symbol != '/' && is_integer(a) && is_integer(b)) {
    return calculate_exactly(symbol, widen(a), widen(b));
  }
  return calculate_roughly(symbol, to_double(a), to_double(b));
}

Value round_to_even(const Value& number, std::int64_t places) {
  if (places < 0 || places > 100) throw ValueError("round takes a precision from 0 to 100");
  if (is_integer(number)) return number;
  // Printing rounds the exact value, where multiplying by a power of ten would add an error.
  const std::string text = absl::StrFormat("%.*f", static_cast<int>(places), number.as_float());
  double rounded = 0;
  std::from_chars(text.data(), text.data() + text.size(), rounded);
  return rounded;
}

std::string format(std::string_view pattern, const Value& arguments) {
  constexpr std::size_t kLongestConversion = 8;  // So that no width is in the millions.
  std::string out;
  std::size_t used = 0;
  for (std::size_t begin = 0; (begin = pattern.find('%')) != std::string_view::npos;) {
    const std::size_t end = pattern.find_first_not_of("+- .0123456789", begin + 1);
    if (end == std::string_view::npos || end - begin >= kLongestConversion) {
      throw ValueError("format has a % that it cannot read: write %% for a percent sign");
    }
    const std::string conversion(pattern.substr(begin, end + 1 - begin));
    if (conversion != "%%" && used == arguments.size())
      throw ValueError("format needs more arguments");
    out += pattern.substr(0, begin);
    out += conversion == "%%" ? "%" : format_one(conversion, arguments.at(used++));
    pattern.remove_prefix(end + 1);
  }
  if (used < arguments.size()) throw ValueError("format has too many arguments");
  return out += pattern;
}

std::wstring decode(std::string_view text) {
  return boost::locale::conv::utf_to_utf<wchar_t>(text.data(), text.data() + text.size());
}

std::string encode(std::wstring_view text) {
  return boost::locale::conv::utf_to_utf<char>(text.data(), text.data() + text.size());
}

std::string change_case(std::string_view text, Case wanted) {
  static const std::locale& unicode = *new std::locale("C.UTF-8");
  const auto& letters = std::use_facet<std::ctype<wchar_t>>(unicode);
  std::wstring changed;
  bool is_upper = wanted != Case::kLower;
  for (const wchar_t c : decode(text)) {
    if (is_upper && c == L'ß') {
      changed += wanted == Case::kCapitalized ? L"Ss" : L"SS";  // It has no capital of its own.
    } else {
      changed += is_upper ? letters.toupper(c) : letters.tolower(c);
    }
    const bool ends_word = std::wstring_view(L"-({[< \t\n\r").find(c) != std::wstring_view::npos;
    is_upper = wanted == Case::kUpper || (wanted == Case::kTitle && ends_word);
  }
  return encode(changed);
}

}  // namespace fanout::web::internal::templates
