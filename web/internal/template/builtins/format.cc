#include "fanout/web/internal/template/builtins/format.h"

#include <absl/numeric/int128.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/template/builtins/operations.h"
#include "fanout/web/internal/template/source.h"
#include "fanout/web/internal/template/unicode.h"

namespace fanout::web::internal::templates {
namespace {

constexpr std::size_t kWidest = 10'000;

bool has(std::string_view letters, char letter) {
  return letters.find(letter) != std::string_view::npos;
}

// One %(name)-08.2f of a pattern.
struct Conversion {
  std::size_t argument = 0;
  std::string_view flags;
  std::size_t width = 0;
  std::optional<std::size_t> precision;
  char letter = 0;

  [[nodiscard]] bool needs_integer() const { return has("oxX", letter); }
  [[nodiscard]] bool shows_integer() const { return has("diuoxX", letter); }

  [[noreturn]] void refuse(const std::string& given) const {
    throw ValueError(std::string("format's %") + letter + " needs " +
                     (needs_integer() ? "an int" : "a number") + ", not " + given);
  }
};

class PatternReader {
 public:
  PatternReader(std::string_view pattern, std::size_t arguments, const Value& names)
      : rest_(pattern), arguments_(arguments), names_(names) {}

  // Appends the plain text up to the next conversion. Gives nothing at the end of the pattern.
  std::optional<Conversion> next(std::string& out) {
    for (;;) {
      out += take(rest_.find('%'));
      if (!take_if('%')) break;
      if (!take_if('%')) return conversion();
      out += '%';
    }
    if (names_.size() == 0 && used_ < arguments_) throw ValueError("format has too many arguments");
    return std::nullopt;
  }

 private:
  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  bool take_if(char c) { return rest_.starts_with(c) && !take(1).empty(); }

  Conversion conversion() {
    Conversion read;
    std::optional<std::string_view> name;
    if (take_if('(')) name = ascii::take_until(rest_, ')');
    read.flags = take(rest_.find_first_not_of("#0- +"));
    read.width = number();
    if (take_if('.')) read.precision = number();
    if (!rest_.empty() && has("hlL", rest_[0])) take(1);  // These mean nothing to Python.
    if (rest_.empty() || !has("sdiuoxXeEfFgG", rest_[0])) {
      throw ValueError(
          "format has a % that it cannot read: it takes %s, %d, %i, %o, %x, %e, %f and %g, and %% "
          "for a percent sign");
    }
    read.letter = take(1)[0];
    read.argument = name ? argument_called(*name) : next_argument();
    return read;
  }

  std::size_t number() {
    std::size_t value = 0;
    for (const char digit : take(rest_.find_first_not_of("0123456789"))) {
      value = (value * 10) + (digit - '0');
      if (value > kWidest) throw ValueError("a width or precision in format is at most 10,000");
    }
    return value;
  }

  [[nodiscard]] std::size_t argument_called(std::string_view name) const {
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (names_.at(i).text() == name) return i;
    }
    throw ValueError("format is given no argument " + in_quotes(name));
  }

  std::size_t next_argument() {
    if (names_.size() > 0) throw ValueError("format's arguments have names, so write %(name)s");
    if (used_ == arguments_) throw ValueError("format needs more arguments");
    return used_++;
  }

  std::string_view rest_;
  const std::size_t arguments_;
  const Value& names_;
  std::size_t used_ = 0;
};

// These two give a number's digits, without its sign.
std::string digits_of_integer(const Conversion& conversion, const Value& number) {
  std::string digits;
  if (is_integer(number)) {
    const absl::int128 size = std::max(widen(number), -widen(number));
    digits = conversion.letter == 'o'     ? absl::StrFormat("%o", size)
             : conversion.needs_integer() ? absl::StrFormat("%x", size)
                                          : absl::StrFormat("%d", size);
  } else if (conversion.needs_integer() || !std::isfinite(number.as_float())) {
    conversion.refuse(text_of(number));
  } else {
    digits = absl::StrFormat("%.0f", std::floor(std::abs(number.as_float())));
  }
  const std::size_t fewest = conversion.precision.value_or(0);
  if (digits.size() < fewest) digits.insert(0, fewest - digits.size(), '0');
  return digits;
}

std::string digits_of_float(const Conversion& conversion, double number) {
  const auto precision = static_cast<int>(conversion.precision.value_or(6));
  const std::string pattern =
      (has(conversion.flags, '#') ? "%#.*" : "%.*") + std::string(1, conversion.letter);
  const double size = std::abs(number);
  std::string digits;
  if (!absl::FormatUntyped(&digits, absl::UntypedFormatSpec(pattern),
                           {absl::FormatArg(precision), absl::FormatArg(size)})) {
    conversion.refuse(text_of(number));
  }
  return digits;
}

// A number's sign, and what shows its base.
std::string prefix_of(const Conversion& conversion, double number) {
  const bool is_negative =
      conversion.shows_integer() ? number <= -1 : std::signbit(number) && !std::isnan(number);
  std::string prefix;
  if (is_negative) {
    prefix += '-';
  } else if (has(conversion.flags, '+')) {
    prefix += '+';
  } else if (has(conversion.flags, ' ')) {
    prefix += ' ';
  }
  if (conversion.needs_integer() && has(conversion.flags, '#')) prefix += {'0', conversion.letter};
  return prefix;
}

void append(std::string& out, const Conversion& conversion, const Value& value) {
  std::string prefix;
  std::string body;
  if (conversion.letter == 's') {
    body = text_of(value);
    body.resize(first_characters(body, conversion.precision.value_or(body.size())).size());
  } else if (!is_number(value)) {
    conversion.refuse(is_undefined(value) ? "undefined" : "string");
  } else {
    prefix = prefix_of(conversion, to_double(value));
    body = conversion.shows_integer() ? digits_of_integer(conversion, value)
                                      : digits_of_float(conversion, to_double(value));
    if (conversion.letter == 'X') absl::AsciiStrToUpper(&body);
  }
  const std::size_t size =
      prefix.size() + count_characters(first_characters(body, conversion.width));
  const std::size_t padding = conversion.width - std::min(conversion.width, size);
  if (has(conversion.flags, '-')) {
    out.append(prefix).append(body).append(padding, ' ');
  } else if (has(conversion.flags, '0') && conversion.letter != 's') {
    out.append(prefix).append(padding, '0').append(body);
  } else {
    out.append(padding, ' ').append(prefix).append(body);
  }
}

}  // namespace

Value formatted(Inputs inputs) {
  std::string out;
  PatternReader pattern(inputs[0].text(), inputs[1].size(), inputs[2]);
  while (const std::optional<Conversion> conversion = pattern.next(out)) {
    append(out, *conversion, inputs[1].at(conversion->argument));
  }
  return out;
}

void check_format(const std::vector<Term>& operands) {
  if (!operands[0].is_literal) return;
  const std::vector<Term>& arguments = operands[1].operands;
  std::string unused;
  PatternReader pattern(operands[0].constant.text(), arguments.size(), operands[2].constant);
  while (const std::optional<Conversion> conversion = pattern.next(unused)) {
    const Type& type = arguments[conversion->argument].type;
    const bool is_text = type.kind == Type::Kind::kString || type.kind == Type::Kind::kUrl;
    if ((conversion->letter != 's' && is_text) ||
        (conversion->needs_integer() && type.kind == Type::Kind::kFloat)) {
      conversion->refuse(to_string(type));
    }
  }
}

}  // namespace fanout::web::internal::templates
