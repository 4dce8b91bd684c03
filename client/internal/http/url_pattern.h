#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>

namespace fanout::internal {

// Whether `c` may stand in a request's target. Braces may not, which leaves them free for holes.
constexpr bool is_target_character(char c) {
  return c > ' ' && c <= '~' && c != '#' && c != '{' && c != '}' && c != '\\';
}

// Whether `target` can follow a base path without changing it.
constexpr bool begins_a_target(std::string_view target) {
  return target.empty() || target.front() == '/' || target.front() == '?';
}

// Not constexpr, so that reaching one in a constant expression is an error that shows its name.
inline void a_url_pattern_must_begin_with_a_slash() {}
inline void a_url_pattern_has_a_character_that_must_be_percent_encoded() {}
inline void a_url_pattern_needs_one_argument_for_each_hole() {}

// A literal such as "/boxes/{}?unit={}", checked by the compiler, and the line that it stands on.
template <std::size_t Holes>
struct UrlPattern {
  // NOLINTNEXTLINE(google-explicit-constructor)
  consteval UrlPattern(const char* literal,
                       std::source_location origin = std::source_location::current())
      : text(literal), place(origin) {
    if (!begins_a_target(text)) a_url_pattern_must_begin_with_a_slash();
    std::size_t holes = 0;
    for (std::size_t i = 0; i < text.size(); ++i) {
      if (text.substr(i).starts_with("{}")) {
        ++holes;
        ++i;
      } else if (!is_target_character(text[i])) {
        a_url_pattern_has_a_character_that_must_be_percent_encoded();
      }
    }
    if (holes != Holes) a_url_pattern_needs_one_argument_for_each_hole();
  }

  // Does not compile. Without it the compiler would say only that no function matches.
  template <class Char>
  UrlPattern(const std::basic_string<Char>& /*text*/) {  // NOLINT(google-explicit-constructor)
    static_assert(sizeof(Char) == 0,
                  "a URL pattern must be a literal: write {} for each value, and pass the values "
                  "after it");
  }

  std::string_view text;
  std::source_location place;
};

// The text of one hole's value. It refers to a string that it is given.
class UrlHole {
 public:
  template <class T>
  explicit UrlHole(const T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      text_ = value ? "true" : "false";
    } else if constexpr (std::is_arithmetic_v<T> && !std::is_same_v<T, char>) {
      text_ = {digits_.data(), std::to_chars(digits_.begin(), digits_.end(), value).ptr};
    } else {
      static_assert(std::is_convertible_v<const T&, std::string_view>,
                    "a hole of a URL takes a string, a number, a bool, or a proxy of one");
      text_ = value;
    }
  }
  UrlHole(const UrlHole&) = delete;
  UrlHole& operator=(const UrlHole&) = delete;

  std::string_view text() const { return text_; }

 private:
  std::array<char, 48> digits_{};
  std::string_view text_;
};

// `pattern` with its holes filled, percent-encoded. INVALID_ARGUMENT if a value would change the
// rest of the path; the error never shows the value.
absl::StatusOr<std::string> fill_holes(std::string_view pattern,
                                       std::initializer_list<UrlHole> holes);

}  // namespace fanout::internal
