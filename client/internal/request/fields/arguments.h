#pragma once

// Turns the arguments of a call into its request. For each request type, protoc-gen-fanout writes
// a struct like NoFields with one set() for each field that an argument can reach.

#include <absl/status/status.h>

#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>

#include "fanout/client/internal/request/fields/field_kinds.h"

namespace fanout::internal {

struct Unset {};

template <std::size_t Number>
struct FieldNumber {};

struct NoFields {
  static constexpr std::size_t kCount = 0;

  template <std::size_t Count>
  static void check_count() {
    static_assert(Count <= kCount, "this method takes only its whole request message");
  }
};

template <class A>
inline constexpr bool kIsOptional = false;
template <class T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <class Kind, class A>
consteval bool fits() {
  if constexpr (kIsOptional<std::remove_cvref_t<A>>) {
    return fits<Kind, decltype(*std::declval<A>())>();
  } else {
    return OneOf<A, Unset, std::nullopt_t> || Kind::template kAccepts<A>;
  }
}

// `access` is a scalar field's setter, or returns a pointer to any other field. It is not called
// for a field that stays unset. An argument that does not fit is ignored, so that the caller's
// static_assert is the only error.
template <class Kind, class A, class Access>
absl::Status set_field(const char* name, A&& argument, Access access) {
  if constexpr (!fits<Kind, A>() || OneOf<A, Unset, std::nullopt_t>) {
    return {};
  } else if constexpr (kIsOptional<std::remove_cvref_t<A>>) {
    if (!argument.has_value()) return {};
    return set_field<Kind>(name, *std::forward<A>(argument), access);
  } else if constexpr (std::is_invocable_v<Access>) {
    return Kind::write(name, *access(), std::forward<A>(argument));
  } else {
    typename Kind::Value value{};
    absl::Status status = Kind::write(name, value, std::forward<A>(argument));
    access(value);
    return status;
  }
}

template <class Fields, std::size_t Number>
absl::Status set_fields(auto& /*request*/) {
  return {};
}

template <class Fields, std::size_t Number, class First, class... Rest>
absl::Status set_fields(auto& request, First&& first, Rest&&... rest) {
  absl::Status status = Fields::set(FieldNumber<Number>{}, request, std::forward<First>(first));
  if (!status.ok()) return status;
  return set_fields<Fields, Number + 1>(request, std::forward<Rest>(rest)...);
}

template <class M, class... Args>
inline constexpr bool kIsWholeMessage =
    sizeof...(Args) == 1 && (OneOf<Args, typename M::Request> && ...);

// Argument n sets field number n of `request`, which must be empty; one argument of the request's
// own type is the whole message. Temporaries are moved from, and nothing refers to an argument
// afterwards. After an error `request` is partly set.
template <class M, class... Args>
absl::Status bind_arguments([[maybe_unused]] typename M::Request& request,
                            [[maybe_unused]] Args&&... args) {
  using Fields = typename M::RequestFields;
  if constexpr (kIsWholeMessage<M, Args...>) {
    ((request = std::forward<Args>(args)), ...);
  } else if constexpr (sizeof...(Args) <= Fields::kCount) {
    return set_fields<Fields, 1>(request, std::forward<Args>(args)...);
  } else {
    Fields::template check_count<sizeof...(Args)>();
  }
  return {};
}

}  // namespace fanout::internal
