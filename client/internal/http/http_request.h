#pragma once

// Where HttpService's templates end and the compiled client begins.

#include <google/protobuf/message.h>

#include <initializer_list>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "fanout/client/http_message.h"
#include "fanout/client/internal/call/start.h"
#include "fanout/client/internal/http/url_pattern.h"
#include "fanout/client/internal/request/request.h"
#include "fanout/proxy/proxy.h"

namespace fanout::internal {

// A typed call without its arguments. All that it refers to is static.
struct HttpRoute {
  std::string_view method;
  std::string_view pattern;
  const google::protobuf::Message* reply_prototype;  // Null if the body is not wanted.
  std::source_location origin;
};

// `body` may be null.
Request make_http_request(const HttpRoute& route, const google::protobuf::Message* body,
                          std::initializer_list<Hole> holes);

Handle start_http_call(const Binding& binding, const HttpRoute& route, Request request);

// Its value is an HttpReply. The request's headers must be in the binding already.
Handle start_raw_http_call(const Binding& binding, HttpRequest request,
                           const std::source_location& origin);

template <class Body, class... Holes>
Request fill_route(const HttpRoute& route, const Body& body, const Holes&... holes) {
  if constexpr (std::is_same_v<Body, NoArgument>) {
    return make_http_request(route, nullptr, {Hole(holes)...});
  } else {
    static_assert(std::is_base_of_v<google::protobuf::Message, Body>,
                  "a body is a Protocol Buffers message, or a proxy of one");
    return make_http_request(route, &body, {Hole(holes)...});
  }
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

  Request complete() override {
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

// `args` are the body, or NoArgument, and then the holes.
template <class Reply, std::size_t N, class... Args>
Proxy<Reply> call_route(const Binding& binding, std::string_view method,
                        const UrlPattern<N>& pattern, const Args&... args) {
  HttpRoute route{method, pattern.text, nullptr, pattern.place};
  if constexpr (!std::is_void_v<Reply>) {
    static_assert(std::is_base_of_v<google::protobuf::Message, Reply>,
                  "a reply is a Protocol Buffers message; google::protobuf::Value takes any JSON");
    route.reply_prototype = &Reply::default_instance();
  }
  Request request;
  if constexpr ((AnyProxy<Args> || ...)) {
    request.deferred = std::make_unique<DeferredHttpRequest<Args...>>(route, args...);
  } else {
    request = fill_route(route, args...);
  }
  return Access::proxy<Reply>(start_http_call(binding, route, std::move(request)));
}

}  // namespace fanout::internal
