#pragma once

#include <absl/status/statusor.h>

#include <source_location>
#include <utility>
#include <vector>

#include "fanout/client/service.h"
#include "fanout/proxy/combinators.h"

namespace fanout {

// Sends one request to each Service of `shards`, without waiting. `request` is what Service::async
// takes as its only argument. The proxies, in the shards' order, suit all(), quorum(),
// as_completed() and gather().
template <class Shards, class M, class Request>
[[nodiscard]] std::vector<Proxy<typename M::Reply>> scatter(
    const Shards& shards, const M& method, const Request& request,
    std::source_location place = std::source_location::current()) {
  std::vector<Proxy<typename M::Reply>> replies;
  replies.reserve(std::size(shards));
  for (const Service& shard : shards) {
    replies.push_back(shard.async(method, request, {}, {}, {}, {}, {}, {}, {}, place));
  }
  return replies;
}

// Partial results: what each proxy has come to within `limit`, in order, with DEADLINE_EXCEEDED for
// the late ones. It lets go of those, so reads that nobody else holds are cancelled.
template <class T>
Proxy<std::vector<absl::StatusOr<T>>> gather(
    std::vector<Proxy<T>> proxies, Duration limit,
    std::source_location place = std::source_location::current()) {
  using Outcome = absl::StatusOr<T>;
  std::vector<Proxy<Outcome>> outcomes;
  outcomes.reserve(proxies.size());
  for (const Proxy<T>& proxy : proxies) {
    outcomes.push_back(proxy.timeout(limit, place)
                           .then([](const T& value) { return Outcome(value); }, place)
                           .or_else([](const absl::Status& status) { return status; }, place));
  }
  return all(std::move(outcomes), place);
}

}  // namespace fanout
