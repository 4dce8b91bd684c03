#pragma once

#include <type_traits>

namespace fanout::internal {

// Runs the handler of an RPC, real or fake, in the form that the shape of its Method `M` asks for.
// `stream` has read() and write() for the call's messages.
template <class M, class Handler, class Stream, class Call>
void run_rpc_handler(Handler& handler, Stream& stream, Call& call) {
  const auto invoke = [&](auto&&... arguments) -> decltype(auto) {
    if constexpr (std::is_invocable_v<Handler&, decltype((arguments))..., Call&>) {
      return handler(arguments..., call);
    } else {
      static_assert(std::is_invocable_v<Handler&, decltype((arguments))...>,
                    "a handler must take the method's request, as `const Request&`, unless there "
                    "are many; if the method streams, then an RpcStream& or a fake's FakeStream&");
      return handler(arguments...);
    }
  };
  // The reply has a name, since it may be a proxy, and a temporary one does not convert.
  const auto answer = [&](auto&& argument) {
    const auto& reply = invoke(argument);
    stream.write(reply);
  };
  using Shape = std::remove_const_t<decltype(M::kShape)>;
  if constexpr (M::kShape == Shape::kUnary) {
    answer(stream.read().value());
  } else if constexpr (M::kShape == Shape::kServerStream) {
    invoke(stream.read().value(), stream);
  } else if constexpr (M::kShape == Shape::kClientStream) {
    answer(stream);
  } else {
    invoke(stream);
  }
}

}  // namespace fanout::internal
