#include "examples/gateway/search.h"

#include <fanout/client/scatter.h>
#include <fanout/proxy/as_completed.h>
#include <fanout/web/rpc.h>

#include <algorithm>
#include <chrono>
#include <functional>

#include "search.fanout.h"

namespace gateway {
namespace {

using namespace std::chrono_literals;

// After this a search goes on with the shards that have answered.
constexpr auto kPatience = 100ms;
constexpr int kUsualLimit = 10;

void check(const demo::Query& query) {
  if (query.text().empty()) throw fanout::Error(absl::InvalidArgumentError("text is empty"));
  if (query.limit() < 0) throw fanout::Error(absl::InvalidArgumentError("limit is negative"));
}

demo::Results best_of(const std::vector<absl::StatusOr<demo::Results>>& replies,
                      const demo::Query& query) {
  demo::Results results;
  std::vector<const demo::Hit*> hits;
  for (const auto& reply : replies) {
    if (reply.ok()) {
      for (const demo::Hit& hit : reply->hits()) hits.push_back(&hit);
    } else {
      results.set_missing_shards(results.missing_shards() + 1);
    }
  }
  if (results.missing_shards() == std::ssize(replies)) {
    throw fanout::Error(absl::UnavailableError("no shard answered in time"));
  }
  std::ranges::sort(hits, std::greater(), &demo::Hit::score);
  hits.resize(std::min<std::size_t>(hits.size(), query.limit() > 0 ? query.limit() : kUsualLimit));
  for (const demo::Hit* hit : hits) *results.add_hits() = *hit;
  return results;
}

}  // namespace

// A search is as slow as its slowest shard, so a slow replica's call is sent to another as well.
fanout::ServiceOptions shard_options() {
  return {.security = fanout::Plaintext{}, .calls = {.hedge = fanout::HedgePolicy{.delay = 20ms}}};
}

void serve_search(fanout::web::RouteGroup& routes, const std::vector<fanout::Service>& shards) {
  serve_rpc(routes, demo::search_rpc::find, [=](const demo::Query& query) {
    check(query);
    const auto ask_all = [&] { return fanout::scatter(shards, demo::shard_rpc::find, query); };
    return best_of(*fanout::gather(ask_all, kPatience), query);
  });

  using Stream = fanout::web::RpcStream<demo::Query, demo::Results>;
  serve_rpc(routes, demo::search_rpc::find_as_they_come,
            [=](const demo::Query& query, Stream& stream) {
              check(query);
              demo::Results missing;
              missing.set_missing_shards(1);
              for (const auto& reply :
                   fanout::as_completed(fanout::scatter(shards, demo::shard_rpc::find, query))) {
                stream.write(reply.value_or(missing));
              }
            });
}

}  // namespace gateway
