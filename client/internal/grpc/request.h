#pragma once

#include <absl/status/status.h>
#include <google/protobuf/message_lite.h>

#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "fanout/client/internal/call/call_spec.h"
#include "fanout/client/method.h"
#include "fanout/proxy/proxy.h"

// Turns the arguments of a call into the bytes of its request.
namespace fanout::internal {

absl::Status check_required_fields(const google::protobuf::MessageLite& message);

// `message` as a request, unless making it gave an error.
EncodedRequest serialize(const google::protobuf::MessageLite& message, absl::Status status = {});

template <class M, class... Args>
class Deferred final : public DeferredRequest {
 public:
  explicit Deferred(Args&&... args) : proxies_(keep(args)...) {
    if constexpr (!(AnyProxy<Args> && ...)) {
      status_ = bind_arguments<M>(message_, if_plain(std::forward<Args>(args))...);
    }
  }

  std::vector<Handle> arguments() const override {
    std::vector<Handle> handles;
    std::apply([&](const auto&... kept) { (add(handles, kept), ...); }, proxies_);
    return handles;
  }

  EncodedRequest complete() override {
    std::apply(
        [&](const auto&... kept) { status_.Update(bind_arguments<M>(message_, value(kept)...)); },
        proxies_);
    return serialize(message_, status_);
  }

 private:
  // Plain arguments are bound at once and proxies later, each time with `unset` for the others.
  template <class Arg>
  static auto keep(const Arg& arg) {
    if constexpr (AnyProxy<Arg>) {
      return Proxy<ValueOf<Arg>>(arg);
    } else {
      return unset;
    }
  }

  template <class Arg>
  static decltype(auto) if_plain(Arg&& arg) {
    if constexpr (AnyProxy<Arg>) {
      return (unset);
    } else {
      return std::forward<Arg>(arg);
    }
  }

  template <class T>
  static const T& value(const Proxy<T>& proxy) {
    return *proxy;
  }
  static Unset value(Unset /*plain*/) { return {}; }

  template <class T>
  static void add(std::vector<Handle>& handles, const Proxy<T>& proxy) {
    (void)proxy.ready();  // Throws if it is empty.
    handles.push_back(Access::handle(proxy));
  }
  static void add(std::vector<Handle>& /*handles*/, Unset /*plain*/) {}

  typename M::Request message_;
  absl::Status status_;
  std::tuple<decltype(keep(std::declval<Args>()))...> proxies_;
};

template <class M, class... Args>
EncodedRequest make_request_of(Args&&... args) {
  static_assert(!(kTemporaryTask<Args> || ...),
                "give the task a name before passing it to a call; a temporary Task would be "
                "waited for at once");
  if constexpr ((AnyProxy<Args> || ...)) {
    return {{}, {}, std::make_unique<Deferred<M, Args...>>(std::forward<Args>(args)...)};
  } else if constexpr (kIsWholeMessage<M, Args...>) {
    return serialize(args...);
  } else {
    typename M::Request message;
    absl::Status status = bind_arguments<M>(message, std::forward<Args>(args)...);
    return serialize(message, std::move(status));
  }
}

// The request of a call of M, from arguments padded with NoArgument.
template <class M, class... Padded>
EncodedRequest make_request(Padded&&... padded) {
  constexpr std::size_t kCount = (std::size_t{!std::is_same_v<Padded, NoArgument>} + ...);
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    [[maybe_unused]] auto all = std::forward_as_tuple(std::forward<Padded>(padded)...);
    return make_request_of<M>(
        std::forward<std::tuple_element_t<I, decltype(all)>>(std::get<I>(all))...);
  }(std::make_index_sequence<kCount>());
}

}  // namespace fanout::internal
