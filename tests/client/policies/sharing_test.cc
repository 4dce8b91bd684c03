// Calls that share or pass on results: scatter and gather, deduplication and batching.

#include "fanout/client/deduplicate.h"
#include "fanout/client/loader.h"
#include "fanout/client/scatter.h"
#include "fanout/loop/local.h"
#include "fanout/proxy/as_completed.h"
#include "tests/client/policies/fixture.h"

namespace fanout::test {
namespace {

using Scatter = LoopTest;
using Deduplication = LoopTest;
using Batching = LoopTest;
using ProxyArgument = LoopTest;

// They answer with their delay, after it.
std::vector<FakeService> shards(std::initializer_list<int> delays) {
  std::vector<FakeService> fakes;
  for (const int delay : delays) {
    fakes.emplace_back().on(kGet,
                            [=](const Number&) { return echo_after(delay * 1ms)(number(delay)); });
  }
  return fakes;
}

TEST_F(Scatter, WorksWithAllQuorumAndAsCompleted) {
  run([&] {
    const auto fakes = shards({30, 10, 20});
    EXPECT_EQ(all(scatter(fakes, kGet, number(1))).wait()[0].value(), 30);
    EXPECT_EQ(quorum(2, scatter(fakes, kGet, number(2))).wait()[1].value(), 20);
    EXPECT_EQ(elapsed(), 30 + 20);
    std::vector<std::int64_t> order;
    for (const auto& reply : as_completed(scatter(fakes, kGet, number(3))))
      order.push_back(reply->value());
    EXPECT_THAT(order, ElementsAre(10, 20, 30));
    for (const auto& fake : fakes) EXPECT_EQ(fake.requests(kGet).at(2).value(), 3);
  });
}

TEST_F(Scatter, GatherGivesPartialResultsAndCancelsTheLate) {
  run([&] {
    auto fakes = shards({10, 500, 20});
    fakes[2].fail(kGet, absl::InternalError("bug"));
    const auto partial = gather(scatter(fakes, kGet, number(1)), 50ms);
    EXPECT_EQ(partial->at(0)->value(), 10);
    EXPECT_EQ(partial->at(1).status().code(), Code::kDeadlineExceeded);
    EXPECT_EQ(partial->at(2).status().code(), Code::kInternal);
    EXPECT_EQ(elapsed(), 50);
    yield();
    EXPECT_EQ(fakes[1].calls()[0].status.value_or(absl::Status()).code(), Code::kCancelled);
  });
}

TEST_F(Scatter, TheScopesDeadlineGivesPartialResultsToo) {
  run([] {
    const auto fakes = shards({10, 500});
    const Scope scope({.timeout = 50ms});
    const auto partial = gather(scatter(fakes, kGet, number(1)), 1s);
    EXPECT_TRUE(partial->at(0).ok());
    EXPECT_FALSE(partial->at(1).ok());
  });
}

FakeService echo(ServiceOptions options = {}) {
  FakeService fake(std::move(options));
  fake.on(kGet, echo_after(10ms));
  fake.on(kPut, echo_after(10ms));
  return fake;
}

TEST_F(ProxyArgument, AWriteThatIsLostToACancelledReadIsLogged) {
  run([&] {
    const FakeService fake = echo();
    Scope scope;
    fake.send(kPut, fake.async(kGet));
    scope.cancel();
  });
  EXPECT_TRUE(contains(take_diagnostic().message, "test.Store/Put at fake: not sent"));
}

TEST_F(Deduplication, IdenticalReadsOfOneRequestShareOneCall) {
  run([] {
    const FakeService fake = echo();
    {
      const Deduplicate once;
      const auto first = fake.async(kGet, number(1));
      const auto in_task = async([&] { return *fake.async(kGet, number(1)); });
      EXPECT_EQ(fake.async(kGet, number(2)).wait().value(), 2);
      EXPECT_EQ(first->value() + in_task->value() + fake.async(kGet, number(1)).wait().value(), 3);
      EXPECT_EQ(fake.calls().size(), 2);
    }
    EXPECT_EQ(failures_of(2, fake, kGet), 0);
    EXPECT_EQ(fake.calls().size(), 4);
  });
}

TEST_F(Deduplication, RequestsShareNothingWithEachOther) {
  run([] {
    const FakeService fake = echo();
    const auto request = [&] {
      const Deduplicate once;
      return failures_of(3, fake, kGet);
    };
    const auto first = async(request);
    const auto second = async(request);
    EXPECT_EQ(first + second, 0);
    EXPECT_EQ(fake.calls().size(), 2);
  });
}

TEST_F(Deduplication, MetadataCredentialsAndTheServiceAreInTheKey) {
  run([] {
    static Local<std::string> user;
    const FakeService other = echo();
    const FakeService fake =
        echo({.calls = {.credentials = [](auto) { return Metadata{{"authorization", *user}}; }}});
    const Deduplicate once;
    for (int twice = 0; twice < 2; ++twice) {
      for (const char* name : {"ann", "bob"}) {
        user = name;
        EXPECT_EQ(failures_of(1, fake, kGet), 0);
        const Scope scope({.metadata = {{"x-language", "fr"}}});
        EXPECT_EQ(failures_of(1, fake, kGet), 0);
      }
      EXPECT_EQ(failures_of(1, other, kGet), 0);
    }
    EXPECT_EQ(fake.calls().size(), 4);
    EXPECT_EQ(other.calls().size(), 1);
  });
}

TEST_F(Deduplication, AWriteEndsTheSharingAndIsNeverShared) {
  run([] {
    const FakeService fake = echo();
    const Deduplicate once;
    EXPECT_EQ(failures_of(2, fake, kGet), 0);
    EXPECT_EQ(failures_of(2, fake, kPut), 0);
    EXPECT_EQ(failures_of(2, fake, kGet), 0);
    EXPECT_EQ(fake.calls().size(), 1 + 2 + 2);
  });
}

TEST_F(Deduplication, OneCallersDeadlineOrCancellationSpoilsNoOther) {
  run([] {
    const FakeService fake = echo();
    const Deduplicate once;
    const auto hasty = fake.with({.timeout = 2ms}).async(kGet, number(1));
    const auto patient = fake.async(kGet, number(1));
    const auto cancelled = fake.async(kGet, number(2));
    const auto kept = fake.async(kGet, number(2));
    cancelled.cancel();
    EXPECT_FALSE(hasty.ok());
    EXPECT_EQ(patient->value() + kept->value(), 3);
  });
}

TEST_F(Deduplication, AFailureIsSharedInFlightButNotRemembered) {
  run([] {
    FakeService fake;
    fake.fail(kGet, absl::InternalError("bug"), 5ms);
    const Deduplicate once;
    const auto first = fake.async(kGet);
    EXPECT_EQ(failures_of(2, fake, kGet), 2);
    EXPECT_EQ(fake.calls().size(), 2);
  });
}

// Doubles even keys, fails 13, knows nothing of other odd ones, and throws at 666.
struct Doubler {
  using Ints = Loader<int, int>;

  Ints::Results operator()(const std::vector<int>& keys) const {
    batches.push_back(keys);
    sleep(10ms);
    Ints::Results results;
    for (const int key : keys) {
      if (key == 666) unavailable();
      if (key == 13) results[key] = absl::PermissionDeniedError("unlucky");
      if (key % 2 == 0) results[key] = 2 * key;
    }
    return results;
  }

  std::vector<std::vector<int>>& batches;
};

TEST_F(Batching, TheKeysOfOneTurnLeaveAsOneBatchEachOnce) {
  run([&] {
    std::vector<std::vector<int>> batches;
    Doubler::Ints loader(Doubler{batches});
    const auto direct = loader.load(4);
    const auto in_task = async([&] {
      const auto both = all(loader.load(2), loader.load(4));
      return std::get<0>(*both) + std::get<1>(*both);
    });
    const auto chained = direct.then([&](int value) { return loader.load(value); });
    EXPECT_EQ(direct + in_task + chained, 8 + 4 + 8 + 16);
    EXPECT_THAT(batches, ElementsAre(ElementsAre(4, 2), ElementsAre(8)));
    EXPECT_EQ(elapsed(), 20);
  });
}

TEST_F(Batching, SplitsAtTheSizeLimitAndFailsByKeyOrByBatch) {
  run([&] {
    std::vector<std::vector<int>> batches;
    Doubler::Ints loader(Doubler{batches}, {.max_batch = 3});
    std::vector<Proxy<int>> values;
    for (const int key : {2, 13, 5, 666, 4}) values.push_back(loader.load(key));
    std::vector<Code> codes;
    codes.reserve(values.size());
    for (const auto& value : values) codes.push_back(value.status().code());
    EXPECT_THAT(codes, ElementsAre(Code::kOk, Code::kPermissionDenied, Code::kNotFound,
                                   Code::kUnavailable, Code::kUnavailable));
    EXPECT_EQ(elapsed(), 10);
  });
}

TEST_F(Batching, ALoaderFinishesItsKeysWhenItEndsAndDropsThemWhenCancelled) {
  run([] {
    std::vector<std::vector<int>> batches;
    const auto outliving = Doubler::Ints(Doubler{batches}).load(2);
    EXPECT_EQ(outliving, 4);

    std::optional<Doubler::Ints> loader;
    {
      Scope scope;
      loader.emplace(Doubler{batches});
      scope.cancel();
    }
    EXPECT_EQ(loader->load(2).status().code(), Code::kCancelled);
    EXPECT_EQ(loader->load(4).status().code(), Code::kCancelled);
  });
}

}  // namespace
}  // namespace fanout::test
