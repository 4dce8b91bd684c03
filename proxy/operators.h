#pragma once

#include <iosfwd>
#include <type_traits>

#include "fanout/proxy/internal/continuation.h"

// Arithmetic and comparison for proxies of numbers, and printing for any. Each waits for its
// operands, and takes temporaries too, since it keeps no reference.
namespace fanout {
namespace internal {

template <class P>
concept NumberProxy = AnyProxy<P> && std::is_arithmetic_v<ValueOf<P>>;

template <class A, class B>
concept NumberOperands = (NumberProxy<A> && (NumberProxy<B> || std::is_arithmetic_v<B>)) ||
                         (std::is_arithmetic_v<A> && NumberProxy<B>);

// The value of one operand, in the type that the built-in operator would give both.
template <class A, class B, class Operand>
auto operand(const Operand& value) {
  using Common = decltype(Flat<A>() + Flat<B>());
  return static_cast<Common>(static_cast<const Flat<Operand>&>(value));
}

}  // namespace internal

#define FANOUT_NUMBER_OPERATOR(op)                                   \
  template <class A, class B>                                        \
    requires internal::NumberOperands<A, B>                          \
  auto operator op(const A& a, const B& b) {                         \
    return internal::operand<A, B>(a) op internal::operand<A, B>(b); \
  }
FANOUT_NUMBER_OPERATOR(+)
FANOUT_NUMBER_OPERATOR(-)
FANOUT_NUMBER_OPERATOR(*)
FANOUT_NUMBER_OPERATOR(/)
FANOUT_NUMBER_OPERATOR(%)
FANOUT_NUMBER_OPERATOR(<)
FANOUT_NUMBER_OPERATOR(<=)
FANOUT_NUMBER_OPERATOR(>)
FANOUT_NUMBER_OPERATOR(>=)
#undef FANOUT_NUMBER_OPERATOR

// It must be declared to return bool, for != to be derived from it.
template <class A, class B>
  requires internal::NumberOperands<A, B>
bool operator==(const A& a, const B& b) {
  return internal::operand<A, B>(a) == internal::operand<A, B>(b);
}

// The wait comes before the stream is touched, so a failure throws and never only sets badbit.
template <class T>
  requires requires(std::ostream& stream, const T& value) { stream << value; }
std::ostream& operator<<(std::ostream& stream, const Proxy<T>& proxy) {
  return stream << *proxy;
}

}  // namespace fanout
