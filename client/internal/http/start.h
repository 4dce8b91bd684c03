#pragma once

// Where HttpService's templates end and the compiled client begins.

#include <absl/status/statusor.h>

#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "fanout/client/http_message.h"
#include "fanout/client/internal/call/call_spec.h"
#include "fanout/client/internal/http/json_body.h"
#include "fanout/client/internal/http/url_pattern.h"
#include "fanout/proxy/proxy.h"

namespace fanout::internal {

// A typed call without its arguments. All that it refers to is static.
struct HttpRoute {
  std::string_view method;
  std::string_view pattern;
  std::source_location origin;
  JsonDecoder decode = nullptr;  // Null if the reply's body is not wanted.
  bool has_body = false;
  bool detached = false;  // Nobody waits for it.
};

Handle start_http_call(const Binding& binding, const HttpRoute& route, EncodedRequest request);

// Its value is an HttpReply, unless it is `detached`. The request's headers must be in the binding.
Handle start_raw_http_call(const Binding& binding, HttpRequest request, bool detached,
                           const std::source_location& origin);

template <class Body, class... Holes>
EncodedRequest fill_route(const HttpRoute& route, const Body& body, const Holes&... holes) {
  absl::StatusOr<std::string> target = fill_holes(route.pattern, {UrlHole(holes)...});
  if (!target.ok()) return {.status = target.status()};
  EncodedRequest request{.subject = *std::move(target)};
  if constexpr (!std::is_same_v<Body, NoArgument>) {
    static_assert(JsonBody<Body>,
                  "a body is a Protocol Buffers message, a vector of them, or a proxy of either");
    request.status = encode_json(body, route.method, request.bytes);
  }
  return request;
}

// A request of which the body or some holes are proxies. It keeps copies of the rest.
template <class... Args>
class DeferredHttpRequest final : public DeferredRequest {
 public:
  explicit DeferredHttpRequest(const HttpRoute& route, const Args&... args)
      : route_(route), kept_(keep(args)...) {}

  std::vector<Handle> arguments() const override {
    std::vector<Handle> handles;
    std::apply([&](const auto&... kept) { (add_if_proxy(handles, kept), ...); }, kept_);
    return handles;
  }

  EncodedRequest complete() override {
    return std::apply([&](const auto&... kept) { return fill_route(route_, value(kept)...); },
                      kept_);
  }

 private:
  template <class Arg>
  static auto keep(const Arg& arg) {
    if constexpr (AnyProxy<Arg>) {
      return Proxy<ValueOf<Arg>>(arg);
    } else if constexpr (std::is_convertible_v<const Arg&, std::string_view>) {
      return std::string(std::string_view(arg));
    } else {
      return arg;
    }
  }

  template <class Kept>
  static const auto& value(const Kept& kept) {
    if constexpr (AnyProxy<Kept>) {
      return *kept;
    } else {
      return kept;
    }
  }

  template <class Kept>
  static void add_if_proxy(std::vector<Handle>& handles, const Kept& kept) {
    if constexpr (AnyProxy<Kept>) {
      (void)kept.ready();  // Throws if it is empty.
      handles.push_back(Access::handle(kept));
    }
  }

  const HttpRoute route_;
  const std::tuple<decltype(keep(std::declval<const Args&>()))...> kept_;
};

template <class Body, class... Holes>
Handle start_route(const Binding& binding, HttpRoute route, const Body& body,
                   const Holes&... holes) {
  route.has_body = !std::is_same_v<Body, NoArgument>;
  if constexpr (AnyProxy<Body> || (AnyProxy<Holes> || ...)) {
    return start_http_call(
        binding, route,
        {.deferred = std::make_unique<DeferredHttpRequest<Body, Holes...>>(route, body, holes...)});
  } else {
    return start_http_call(binding, route, fill_route(route, body, holes...));
  }
}

// `args` are the body, or NoArgument, and then the holes.
template <class Reply, std::size_t N, class... Args>
Proxy<Reply> call_route(const Binding& binding, std::string_view method,
                        const UrlPattern<N>& pattern, const Args&... args) {
  HttpRoute route{method, pattern.text, pattern.place};
  if constexpr (!std::is_void_v<Reply>) {
    static_assert(JsonBody<Reply>, "a reply is a Protocol Buffers message, or a vector of them");
    route.decode = decode_json<Reply>;
  }
  return Access::proxy<Reply>(start_route(binding, route, args...));
}

}  // namespace fanout::internal
