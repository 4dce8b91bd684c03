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
#include "fanout/web/internal/html/literal_steps.h"
#include "fanout/web/trusted.h"
#include "fanout/web/url.h"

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

template <class T>
constexpr HoleType hole_type() {
  if (std::same_as<T, bool>) return HoleType::kBool;
  if (std::is_arithmetic_v<T> && !std::same_as<T, char>) return HoleType::kNumber;
  if (std::same_as<T, TrustedHtml>) return HoleType::kTrustedHtml;
  if (std::same_as<T, UrlPath>) return HoleType::kPath;
  return std::same_as<T, TrustedUrl> ? HoleType::kTrustedUrl : HoleType::kText;
}

template <class T>
concept Streamable =
    !std::is_pointer_v<T> && requires(std::ostream& stream, const T& value) { stream << value; };

// Something that a HoleValue can be made of.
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
  } else if constexpr (std::same_as<T, TrustedHtml> || std::same_as<T, TrustedUrl> ||
                       std::same_as<T, UrlPath>) {
    return std::string_view(value.text());
  } else if constexpr (Streamable<T>) {
    std::ostringstream stream;
    stream << value;
    return std::move(stream).str();
  } else {
    // Plain bools, or the compiler would list every operator<< that it tried.
    constexpr bool kIsMessage = requires { value.SerializeAsString(); };
    static_assert(
        !kIsMessage,
        "a hole cannot take a whole message: pass one of its fields, as in reply->name()");
    static_assert(kIsMessage,
                  "a hole takes a string, a number, something printable with <<, or a proxy of "
                  "one: for a list, write a loop");
    return std::string_view();
  }
}

}  // namespace internal

// A string literal of HTML with a {} for each of Args, checked at compile time.
template <class... Args>
class Literal {
  using Place = std::source_location;
  using Steps = std::array<internal::Step, sizeof...(Args) + 1>;

  static constexpr std::array<internal::HoleType, sizeof...(Args)> kTypes = {
      internal::hole_type<internal::Awaited<Args>>()...};

  static constexpr internal::HtmlRefusal refusal_of(std::string_view literal) {
    Steps steps{};
    return internal::parse_literal(literal, kTypes, steps);
  }

 public:
  template <class Text>
    requires std::convertible_to<const Text&, std::string_view>
  // NOLINTNEXTLINE(google-explicit-constructor)
  consteval Literal(const Text& literal, Place place = Place::current())
      : text_(literal), place_(place) {
    internal::stop_build_if(internal::parse_literal(text_, kTypes, steps_));
  }

#ifdef __clang__
  // Clang would give the reason for a refusal only in a note. It prefers this overload for a
  // refused literal, and then gives the reason as the error.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wgcc-compat"
#define FANOUT_DIAGNOSE(name, text) \
  __attribute__((diagnose_if(refusal_of(literal) == internal::HtmlRefusal::name, text, "error")))
  template <class Text>
    requires std::convertible_to<const Text&, std::string_view>
  // NOLINTNEXTLINE(google-explicit-constructor)
  constexpr Literal(const Text& literal, Place /*place*/ = Place::current())
      __attribute__((enable_if(refusal_of(literal) != internal::HtmlRefusal::kNone, "")))
      FANOUT_HTML_REFUSALS(FANOUT_DIAGNOSE)
      : text_(literal) {}
#undef FANOUT_DIAGNOSE
#pragma clang diagnostic pop
#endif

  template <class Char>
  Literal(const std::basic_string<Char>& /*text*/) {  // NOLINT(google-explicit-constructor)
    static_assert(sizeof(Char) == 0,
                  "HTML must be a literal, and a std::string is not a constant expression: pass it "
                  "as the value of a {}");
  }

  [[nodiscard]] constexpr std::string_view text() const { return text_; }
  [[nodiscard]] constexpr Place place() const { return place_; }
  [[nodiscard]] constexpr const internal::Step* steps() const { return steps_.data(); }

 private:
  std::string_view text_;
  Place place_;
  Steps steps_{};
};

}  // namespace fanout::web
