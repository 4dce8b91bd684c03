#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <source_location>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>

#include "fanout/proxy/proxy.h"
#include "fanout/web/internal/html/html_parser.h"
#include "fanout/web/internal/html/render.h"

namespace fanout::web {
namespace internal {

// Waits for a proxy and gives its value. Gives anything else as it is.
template <class T>
const auto& awaited(const T& argument, [[maybe_unused]] std::source_location place = {}) {
  if constexpr (fanout::internal::AnyProxy<T>) {
    return argument.wait(place);
  } else {
    return argument;
  }
}

template <class T>
using Awaited = std::remove_cvref_t<decltype(awaited(std::declval<const T&>()))>;

// Something that a Value can be made of.
template <class T>
auto printed(const T& value) {
  if constexpr (std::same_as<T, char>) {
    return std::string_view(&value, 1);
  } else if constexpr (std::same_as<T, bool> || std::same_as<T, float>) {
    return value;
  } else if constexpr (std::is_arithmetic_v<T>) {
    using Integer = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    return static_cast<std::conditional_t<std::is_integral_v<T>, Integer, double>>(value);
  } else if constexpr (std::is_pointer_v<T> && std::is_convertible_v<T, std::string_view>) {
    return std::string_view(value != nullptr ? value : "");
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    return std::string_view(value);
  } else {
    static_assert(
        !std::is_pointer_v<T> && requires(std::ostream& stream) { stream << value; },
        "a hole takes a string, a number, something printable with <<, or a proxy of one");
    std::ostringstream stream;
    stream << value;
    return std::move(stream).str();
  }
}

}  // namespace internal

// A string literal of HTML with a {} for each of Args, checked at compile time.
template <class... Args>
class Literal {
 public:
  template <class Text>
    requires std::convertible_to<const Text&, std::string_view>
  // NOLINTNEXTLINE(google-explicit-constructor)
  consteval Literal(const Text& literal,
                    std::source_location place = std::source_location::current())
      : text_(literal), place_(place) {
    constexpr std::array<bool, sizeof...(Args)> kIsBool = {
        std::same_as<internal::Awaited<Args>, bool>...};
    internal::HtmlParser(text_, kIsBool, steps_).parse();
  }

  [[nodiscard]] constexpr std::string_view text() const { return text_; }
  [[nodiscard]] constexpr std::source_location place() const { return place_; }
  [[nodiscard]] constexpr const internal::Step* steps() const { return steps_.data(); }

 private:
  std::string_view text_;
  std::source_location place_;
  std::array<internal::Step, internal::max_steps(sizeof...(Args))> steps_{};
};

}  // namespace fanout::web
