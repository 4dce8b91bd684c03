#pragma once

#include <concepts>
#include <cstddef>
#include <ranges>
#include <string>
#include <tuple>
#include <type_traits>

namespace fanout::internal {

// About how much memory `value` takes, with what it owns. Of a type that it cannot see into, only
// the sizeof is known.
template <class T>
std::size_t value_bytes(const T& value) {
  if constexpr (requires { value.bytes_used(); }) {
    return value.bytes_used();
  } else if constexpr (requires { value.SpaceUsedLong(); }) {  // A message.
    return value.SpaceUsedLong();
  } else if constexpr (requires { value.ByteSizeLong(); }) {  // A lite one.
    return sizeof(T) + value.ByteSizeLong();
  } else if constexpr (std::ranges::sized_range<const T> && !std::ranges::view<T>) {
    using Element = std::ranges::range_value_t<const T>;
    if constexpr (std::same_as<T, std::string>) {
      return sizeof(T) + value.capacity();
    } else if constexpr (std::is_trivially_copyable_v<Element>) {
      return sizeof(T) + (std::ranges::size(value) * sizeof(Element));
    } else if constexpr (std::same_as<Element, T>) {  // Such as a JSON value, its own element.
      return sizeof(T);
    } else {
      std::size_t bytes = sizeof(T);
      for (const auto& element : value) bytes += value_bytes<Element>(element);
      return bytes;
    }
  } else if constexpr (requires {
                         std::tuple_size<T>::value;
                         std::get<0>(value);
                       }) {
    return std::apply([](const auto&... parts) { return (value_bytes(parts) + ...); }, value);
  } else if constexpr (requires {
                         value.has_value();
                         sizeof(*value);
                       }) {
    return value.has_value() ? value_bytes(*value) : sizeof(T);
  } else if constexpr (requires {
                         requires std::is_const_v<typename T::element_type>;
                         sizeof(*value);
                       }) {
    // A smart pointer is followed only to what is const: the rest, another thread may be changing.
    return sizeof(T) + (value ? value_bytes(*value) : 0);
  } else {
    return sizeof(T);
  }
}

}  // namespace fanout::internal
