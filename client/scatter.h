#pragma once

#include <absl/status/statusor.h>

#include <concepts>
#include <iterator>
#include <source_location>
#include <type_traits>
#include <utility>
#include <vector>

#include "fanout/client/internal/http/url_pattern.h"
#include "fanout/client/service.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/combinators.h"
#include "fanout/proxy/internal/combinators/partial_results.h"

namespace fanout {

// Calls `start(shard)` for each of `shards`, which gives a proxy or a task. Those, in the shards'
// order, suit all(), quorum(), as_completed() and gather().
template <class Shards, std::invocable<std::ranges::range_reference_t<const Shards>> Start>
[[nodiscard]] auto scatter(const Shards& shards, Start start) {
  std::vector<std::invoke_result_t<Start&, std::ranges::range_reference_t<const Shards>>> replies;
  replies.reserve(std::size(shards));
  for (auto&& shard : shards) replies.push_back(start(shard));
  return replies;
}

// Sends one request to each Service of `shards`, with the arguments of Service::async.
template <class Shards, class M, class None = internal::NoArgument, class A = None, class B = None,
          class C = None, class D = None, class E = None, class F = None, class G = None,
          class H = None>
[[nodiscard]] std::vector<Proxy<typename M::Reply>> scatter(
    const Shards& shards, const M& method, const A& a = {}, const B& b = {}, const C& c = {},
    const D& d = {}, const E& e = {}, const F& f = {}, const G& g = {}, const H& h = {},
    std::source_location place = std::source_location::current()) {
  // Service::async knows an argument that was left out only as a temporary.
  const auto pass = []<class T>(const T& argument) -> decltype(auto) {
    if constexpr (std::is_same_v<T, None>) {
      return None();
    } else {
      return argument;
    }
  };
  return scatter(shards, [&](const Service& shard) {
    return shard.async(method, pass(a), pass(b), pass(c), pass(d), pass(e), pass(f), pass(g),
                       pass(h), place);
  });
}

// Sends one GET to each HttpService of `shards`, with the arguments of HttpService::get.
template <class Reply, class Shards, class... Holes>
[[nodiscard]] std::vector<Proxy<Reply>> scatter(const Shards& shards,
                                                internal::UrlPattern<sizeof...(Holes)> pattern,
                                                const Holes&... holes) {
  return scatter(shards,
                 [&](const auto& shard) { return shard.template get<Reply>(pattern, holes...); });
}

// Partial results: what each of `proxies` has come to within `limit` and the scope's deadline, in
// order. Each is an absl::StatusOr<T>, or an absl::Status for void, with DEADLINE_EXCEEDED if it is
// late. As all() does, it takes over a temporary range, moves out the values that nobody else
// holds, and lets go of the rest, which cancels late reads and the tasks that it owns.
template <internal::ProxyRange R>
auto gather(R&& proxies, Duration limit,
            std::source_location place = std::source_location::current()) {
  using T = internal::ValueOfEach<R>;
  internal::Sources sources = internal::sources_of(std::forward<R>(proxies));
  auto* operation = new internal::PartialResults<T>(std::move(sources.handles), limit, place);
  auto results =
      internal::Access::proxy<std::vector<internal::StatusOrValue<T>>>(operation->launch());
  swap(internal::Access::tasks(results), sources.tasks);
  return results;
}

// The same for the proxies that `start()` returns. It is called in a scope that ends at `limit`, so
// that each backend is told how long it really has.
template <std::invocable Start>
auto gather(Start start, Duration limit,
            std::source_location place = std::source_location::current()) {
  return with_scope({.timeout = limit}, [&] { return gather(start(), limit, place); });
}

}  // namespace fanout
