#include "examples/gateway/search.h"

#include <fanout/client/testing/fake_service.h>
#include <fanout/testing/router_service.h>
#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <vector>

#include "search.fanout.h"
#include "tests/support/subprocess.h"

namespace {

using namespace std::chrono_literals;
using fanout::testing::FakeCall;
using fanout::testing::FakeService;

// A shard with one hit, and a replica for each of `delays`.
FakeService shard(const std::string& title, double score,
                  const std::vector<fanout::Duration>& delays) {
  FakeService fake(gateway::shard_options(), delays.size());
  fake.on(demo::shard_rpc::find, [=](const demo::Query& /*query*/, FakeCall& call) {
    fanout::sleep(delays[call.replica()]);
    demo::Results results;
    results.add_hits()->set_title(title);
    results.mutable_hits(0)->set_score(score);
    return results;
  });
  return fake;
}

TEST(Search, DoesWithoutAShardThatHangs) {
  const FakeService fast = shard("green tea", 1, {5ms});
  const FakeService hung = shard("tea", 2, {1h});

  fanout::web::Router router;
  gateway::serve_search(router, {fast, hung});
  const fanout::testing::RouterService search(router);

  fanout::Loop({.virtual_time = true}).run([&] {
    const auto results = search.async(demo::search_rpc::find, "tea");
    EXPECT_EQ(results->hits(0).title(), "green tea");
    EXPECT_EQ(results->missing_shards(), 1);
  });
}

TEST(Search, HedgesPastASlowReplicaAndKeepsTheBest) {
  fanout::web::Router router;
  gateway::serve_search(router, {shard("green tea", 1, {5ms}), shard("tea", 2, {1h, 5ms})});
  const fanout::testing::RouterService search(router);

  fanout::Loop({.virtual_time = true}).run([&] {
    for (int i = 0; i < 4; ++i) {
      const fanout::TimePoint start = fanout::now();
      const auto results = search.async(demo::search_rpc::find, "tea", 1);
      ASSERT_EQ(results->hits_size(), 1);
      EXPECT_EQ(results->hits(0).title(), "tea");
      EXPECT_LE(fanout::now() - start, 25ms);
    }
    EXPECT_TRUE(absl::IsInvalidArgument(search.async(demo::search_rpc::find, "").status()));
  });
}

TEST(Search, StreamsHitsAsTheyCome) {
  fanout::web::Router router;
  gateway::serve_search(router, {shard("slow", 1, {1s}), shard("fast", 1, {200ms})});
  const fanout::testing::RouterService search(router);

  fanout::Loop({.virtual_time = true}).run([&] {
    EXPECT_TRUE(absl::IsUnavailable(search.async(demo::search_rpc::find, "tea").status()));
    std::vector<std::string> titles;
    for (const auto& results : search.stream(demo::search_rpc::find_as_they_come, "tea")) {
      titles.emplace_back(results.hits(0).title());
    }
    EXPECT_EQ(titles, (std::vector<std::string>{"fast", "slow"}));
  });
}

TEST(Search, RunsAsPrograms) {
  using fanout::test::Subprocess;
  const auto target_of = [](Subprocess& server) {
    return "127.0.0.1:" + std::to_string(server.read_port());
  };
  Subprocess index({"examples/gateway/shard", "0", "coffee", "green tea"});
  Subprocess gateway({"examples/gateway/gateway", "0", target_of(index)});
  const fanout::Service search(target_of(gateway), {.security = fanout::Plaintext{}});
  auto found = search.stream(demo::search_rpc::find_as_they_come, "tea");
  EXPECT_EQ(found.read().value().hits(0).title(), "green tea");
}

}  // namespace
