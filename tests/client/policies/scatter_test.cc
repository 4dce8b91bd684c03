// Asking many shards: what scatter sends, and what gather waits for, copies and tells them.

#include "fanout/client/scatter.h"

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "fanout/client/loader.h"
#include "fanout/client/testing/fake_http_service.h"
#include "fanout/proxy/promise.h"
#include "fanout/proxy/task.h"
#include "tests/client/policies/fixture.h"
#include "tests/client/server/test_server.h"

namespace fanout::test {
namespace {

using Gathering = LoopTest;
using Scattering = LoopTest;
using LoaderThatThrows = LoopTest;

Task<int> nap(int milliseconds) {
  return async([=] {
    sleep(milliseconds * 1ms);
    return milliseconds;
  });
}

TEST_F(Gathering, ReturnsAtItsLimitFromTasksThatItOwns) {
  run([&] {
    std::vector<Proxy<int>> proxies;
    for (const int delay : {1000, 10}) {
      Task<int> task = nap(delay);
      proxies.push_back(std::move(task));
    }
    const auto results = *gather(std::move(proxies), 20ms);
    EXPECT_EQ(elapsed(), 20);
    EXPECT_EQ(results.at(0).status().code(), Code::kDeadlineExceeded);
    EXPECT_EQ(results.at(1).value(), 10);

    EXPECT_EQ(gather(scatter(std::vector{5, 1000}, nap), 20ms).wait().at(0).value(), 5);
    EXPECT_EQ(elapsed(), 40);
  });
}

TEST_F(Gathering, LeavesNamedTasksRunningAndEndsEarlyIfItCan) {
  run([&] {
    const auto tasks = scatter(std::vector{30, 10}, nap);
    EXPECT_FALSE(gather(tasks, 20ms).wait().at(0).ok());
    EXPECT_EQ(gather(tasks, 1h).wait().at(0).value(), 30);
    EXPECT_TRUE(gather(std::vector<Proxy<int>>(), 1h).wait().empty());
    EXPECT_EQ(elapsed(), 30);
  });
}

TEST_F(Gathering, CopiesOnlyWhatOthersHold) {
  run([] {
    const auto make = [](int delay) {
      return nap(delay).then([](int /*delay*/) { return std::vector<int>(100); });
    };
    const auto shared = make(1);
    std::vector<Proxy<std::vector<int>>> proxies{shared};
    proxies.push_back(make(1));
    const int* const own = proxies[1]->data();
    proxies.push_back(make(1000));
    const auto results = gather(std::move(proxies), 5ms);
    EXPECT_EQ(results->at(0)->size(), 100U);
    EXPECT_EQ(shared->size(), 100U);
    EXPECT_EQ(results->at(1)->data(), own);
  });
}

TEST_F(Gathering, TakesMoveOnlyValuesAndVoid) {
  run([] {
    const auto box = [](int value) { return settled(std::make_unique<int>(value)); };
    EXPECT_EQ(*gather(scatter(std::vector{4}, box), 1s).wait().at(0).value(), 4);
    const auto pause = [](int delay) { return nap(delay).then([](int /*delay*/) {}); };
    const std::vector<absl::Status> statuses = *gather(scatter(std::vector{1, 9}, pause), 5ms);
    EXPECT_TRUE(statuses.at(0).ok());
    EXPECT_EQ(statuses.at(1).code(), Code::kDeadlineExceeded);
  });
}

// NOLINTNEXTLINE(cppcoreguidelines-special-member-functions)
struct ThrowsIfCopied {
  ThrowsIfCopied() = default;
  ThrowsIfCopied(ThrowsIfCopied&&) = default;
  ThrowsIfCopied(const ThrowsIfCopied& /*other*/) { throw std::runtime_error("boom"); }
};

TEST_F(Gathering, CopyThatThrowsFailsOnlyItsOwnResult) {
  run([] {
    const auto shared = settled(ThrowsIfCopied());
    std::vector<Proxy<ThrowsIfCopied>> proxies{shared};
    proxies.push_back(settled(ThrowsIfCopied()));
    const auto results = gather(std::move(proxies), 1s);
    EXPECT_EQ(results->at(0).status().message(), "boom");
    EXPECT_TRUE(results->at(1).ok());
  });
}

std::vector<FakeService> two_shards() {
  std::vector<FakeService> shards(2);
  shards[0].on(kGet, echo_after(0ms));
  shards[1].on(kGet, echo_after(1h));
  return shards;
}

TEST_F(Gathering, TellsShardsTheirDeadlineAndLeavesTheCallersAlone) {
  run([&] {
    const auto shards = two_shards();
    const auto results = gather([&] { return scatter(shards, kGet, number(7)); }, 50ms);
    EXPECT_EQ(current_deadline(), kNever);
    EXPECT_EQ(results->at(0)->value(), 7);
    EXPECT_EQ(results->at(1).status().code(), Code::kDeadlineExceeded);
    EXPECT_EQ(elapsed(), 50);
    for (const auto& shard : shards) EXPECT_EQ(shard.calls().at(0).deadline, now());
  });
}

TEST_F(Gathering, GivesPartialResultsAtAThreadsDeadline) {
  const Promise<int> never;
  const Scope scope({.timeout = 1ms});
  const auto results = gather(std::vector{settled(1), never.proxy()}, 1h);
  EXPECT_TRUE(results->at(0).ok());
  EXPECT_FALSE(results->at(1).ok());
}

TEST_F(Gathering, CancelledReaderGetsNoPartialResults) {
  run([] {
    const auto shards = two_shards();
    Scope scope;
    const auto results = gather(scatter(shards, kGet, number(7)), 1s);
    sleep(1ms);
    scope.cancel();
    const Scope unaffected({.shield = true});
    EXPECT_EQ(results.status().code(), Code::kCancelled);
  });
}

TEST_F(Scattering, TakesTheArgumentsOfACall) {
  run([] {
    using probe::probe_rpc::read;
    std::vector<FakeService> shards(2);
    for (auto& shard : shards) shard.on(read, [](const probe::Request&) { return probe::Reply(); });
    all(scatter(shards, read)).wait();
    all(scatter(shards, read, "id", settled(std::string("gate")), 3)).wait();
    for (const auto& shard : shards) {
      const probe::Request request = shard.requests(read).at(1);
      EXPECT_EQ(request.id(), "id");
      EXPECT_EQ(request.gate(), "gate");
      EXPECT_EQ(request.code(), 3);
    }
  });
}

TEST_F(Scattering, TakesHttpServices) {
  run([] {
    std::vector<testing::FakeHttpService> shards(2);
    for (auto& shard : shards) {
      shard.on("GET /counts/{}", [](const HttpRequest& /*request*/) { return number(5); });
      shard.on("DELETE /counts", [](const HttpRequest& /*request*/) { return HttpReply(); });
    }
    EXPECT_EQ(all(scatter<Number>(shards, "/counts/{}?n={}", "a b", 2)).wait().at(1).value(), 5);
    EXPECT_EQ(shards[1].requests().at(0).target, "/counts/a%20b?n=2");
    all(scatter(shards, [](const HttpService& shard) { return shard.del("/counts"); })).wait();
    EXPECT_EQ(shards[1].requests().at(1).method, "DELETE");
  });
}

TEST_F(LoaderThatThrows, FailsOneBatchAndGoesOn) {
  run([] {
    using Squares = Loader<int, int>;
    Squares squares(
        [](const std::vector<int>& keys) {
          if (keys[0] == 0) throw Cancelled();
          if (keys[0] == 1) throw std::runtime_error("boom");
          return Squares::Results{{keys[0], keys[0] * keys[0]}};
        },
        {.max_batch = 1});
    const auto loads = scatter(std::vector{0, 1, 2}, [&](int key) { return squares.load(key); });
    EXPECT_EQ(loads[0].status().code(), Code::kCancelled);
    EXPECT_EQ(loads[1].status().message(), "boom");
    EXPECT_EQ(*loads[2], 4);
    EXPECT_EQ(*squares.load(3), 9);
  });
}

}  // namespace
}  // namespace fanout::test
