#pragma once

// One struct for each kind of protobuf field. kAccepts<A> says whether an argument of type A may
// set it. write(name, field, argument) does so, or returns an INVALID_ARGUMENT that has the name.

#include <absl/status/status.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace fanout::internal {

absl::Status out_of_range(const char* name, const char* type, std::int64_t value);
absl::Status out_of_range(const char* name, const char* type, std::uint64_t value);
absl::Status out_of_range(const char* name, const char* type, long double value);
absl::Status null_string(const char* name);
absl::Status check_utf8(const char* name, std::string_view text);

template <class A, class... Types>
concept OneOf = (std::same_as<std::remove_cvref_t<A>, Types> || ...);

template <class A>
concept IntegerArgument = std::integral<std::remove_cvref_t<A>> && sizeof(A) <= 8 &&
                          !OneOf<A, bool, char, wchar_t, char8_t, char16_t, char32_t>;

template <class A>
concept ByteBuffer = requires(A& buffer) {
  { *std::data(buffer) } -> OneOf<char, char8_t, unsigned char, std::byte>;
  std::size(buffer);
};

template <class Range>
using ElementOf = decltype(*std::begin(std::declval<Range&>()));

// A temporary container may be emptied. A temporary view shows someone else's elements.
template <class Range, class Element>
constexpr decltype(auto) move_if_owned(Element& element) {
  if constexpr (requires { typename Range::allocator_type; }) {
    return std::move(element);
  } else {
    return (element);
  }
}

template <class T>
struct IntegerField {
  using Value = T;
  template <class A>
  static constexpr bool kAccepts = IntegerArgument<A>;

  template <class A>
  static absl::Status write(const char* name, T& field, A argument) {
    if (!std::in_range<T>(argument)) [[unlikely]] {
      constexpr const char* kSigned = sizeof(T) == 4 ? "int32" : "int64";
      constexpr const char* kUnsigned = sizeof(T) == 4 ? "uint32" : "uint64";
      using Wide = std::conditional_t<std::is_signed_v<A>, std::int64_t, std::uint64_t>;
      return out_of_range(name, std::is_signed_v<T> ? kSigned : kUnsigned, Wide{argument});
    }
    field = static_cast<T>(argument);
    return {};
  }
};

template <class T>
struct FloatField {
  using Value = T;
  template <class A>
  static constexpr bool kAccepts = IntegerArgument<A> || OneOf<A, float, double, long double>;

  template <class A>
  static absl::Status write(const char* name, T& field, A argument) {
    if constexpr (std::floating_point<A> && sizeof(A) > sizeof(T)) {
      const A size = argument < 0 ? -argument : argument;
      if (size > std::numeric_limits<T>::max() && size <= std::numeric_limits<A>::max()) {
        return out_of_range(name, sizeof(T) == 4 ? "float" : "double",
                            static_cast<long double>(argument));
      }
    }
    field = static_cast<T>(argument);
    return {};
  }
};

// A bool, an enum or a message: nothing converts to it.
template <class T>
struct ExactField {
  using Value = T;
  template <class A>
  static constexpr bool kAccepts =
      OneOf<A, T> || (std::same_as<T, bool> && OneOf<A, std::vector<bool>::reference>);

  template <class A>
  static absl::Status write(const char* /*name*/, auto& field, A&& argument) {
    field = std::forward<A>(argument);
    return {};
  }
};

struct BytesField {
  using Value = std::string;
  template <class A>
  static constexpr bool kAccepts =
      (std::convertible_to<A, std::string_view> && !OneOf<A, std::nullptr_t>) || ByteBuffer<A>;

  template <class A>
  static absl::Status write(const char* name, std::string& field, A&& argument) {
    using Plain = std::remove_cvref_t<A>;
    if constexpr (std::is_pointer_v<Plain>) {
      if (argument == nullptr) [[unlikely]]
        return null_string(name);
    }
    if constexpr (std::same_as<A, std::string>) {
      field = std::forward<A>(argument);
    } else if constexpr (std::is_bounded_array_v<Plain> &&
                         OneOf<std::remove_extent_t<Plain>, char, char8_t>) {
      const std::string_view all = view(argument);  // It need not hold a terminator.
      field = all.substr(0, all.find('\0'));
    } else if constexpr (ByteBuffer<A>) {
      field = view(argument);
    } else {
      field = std::string_view(argument);
    }
    return {};
  }

 private:
  static std::string_view view(const auto& buffer) {
    return {reinterpret_cast<const char*>(std::data(buffer)), std::size(buffer)};
  }
};

// A server refuses a string that is not UTF-8 without saying which, so it is caught here.
struct StringField : BytesField {
  template <class A>
  static absl::Status write(const char* name, std::string& field, A&& argument) {
    absl::Status status = BytesField::write(name, field, std::forward<A>(argument));
    return status.ok() ? check_utf8(name, field) : status;
  }
};

template <class Element>
struct RepeatedField {
  template <class A>
  static constexpr bool kAccepts = requires { requires Element::template kAccepts<ElementOf<A>>; };

  template <class A>
  static absl::Status write(const char* name, auto& field, A&& range) {
    if constexpr (requires { std::size(range); }) field.Reserve(static_cast<int>(std::size(range)));
    for (auto&& element : range) {
      absl::Status status = Element::write(name, *field.Add(), move_if_owned<A>(element));
      if (!status.ok()) return status;
    }
    return {};
  }
};

template <class Key, class Mapped>
struct MapField {
  template <class A>
  static constexpr bool kAccepts = requires(ElementOf<A> entry) {
    requires Key::template kAccepts<decltype(entry.first)>;
    requires Mapped::template kAccepts<decltype(entry.second)>;
  };

  template <class A>
  static absl::Status write(const char* name, auto& field, A&& range) {
    for (auto&& entry : range) {
      typename Key::Value key{};
      absl::Status status = Key::write(name, key, entry.first);
      if (!status.ok()) return status;
      status = Mapped::write(name, field[std::move(key)], move_if_owned<A>(entry.second));
      if (!status.ok()) return status;
    }
    return {};
  }
};

}  // namespace fanout::internal
