// Pages of a fixed pattern, methods of unlike cost, and keys: calls spread evenly, and a replica is
// blamed only for what the others would have done better.

#include <absl/strings/str_cat.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <set>
#include <vector>

#include "fanout/loop/scope.h"
#include "fanout/proxy/task.h"
#include "tests/client/simulation/simulation.h"
#include "tests/loop/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using enum Fault::Kind;
using enum absl::StatusCode;
using Request = Protocol::Request;

class FixedPages : public LoopTest {
 protected:
  // Runs `script` with every count of calls and of replicas up to eight. Each call of a page has a
  // method of its own.
  void for_each_shape(int fewest_replicas, const std::function<void(Fleet&)>& script) {
    for (int calls = 1; calls <= 8; ++calls) {
      for (replicas_ = fewest_replicas; replicas_ <= 8; ++replicas_) {
        SCOPED_TRACE(absl::StrCat(calls, " calls on ", replicas_, " replicas"));
        reads_.resize(calls);
        std::iota(reads_.begin(), reads_.end(), 0);
        run([&] {
          Fleet fleet(protocol_, replicas_);
          serve(5);
          ejections_before_ = Fleet::ejections_so_far();
          script(fleet);
        });
      }
    }
  }

  std::vector<PageResult> serve(int pages) {
    return serve_pages(protocol_, {.length = pages * 20ms, .reads = reads_});
  }
  int ejections() const { return Fleet::ejections_so_far() - ejections_before_; }

  GrpcProtocol protocol_;
  int replicas_ = 0;
  std::vector<int> reads_;
  int ejections_before_ = 0;
};

TEST_F(FixedPages, EachMethodSpreadsEvenlyAndAHeavyOneBlamesNobody) {
  for_each_shape(1, [&](Fleet& fleet) {
    fleet.latency = [](const Request& request) { return request.method == 0 ? 900ms : 2ms; };
    std::vector<std::vector<int>> shares(reads_.size(), std::vector<int>(replicas_));
    fleet.handler = [&](const Request& request, int replica) {
      ++shares.at(request.method).at(replica);
      return kOk;
    };
    serve(6 * replicas_);
    for (const auto& of_method : shares) {
      EXPECT_THAT(of_method, ::testing::Each(::testing::AllOf(::testing::Ge(5), ::testing::Le(7))));
    }
    EXPECT_EQ(ejections(), 0);
  });
}

TEST_F(FixedPages, NoPlaceInThePageKeepsToOneReplicaWhenAllCallOneMethod) {
  for_each_shape(2, [&](Fleet& fleet) {
    std::ranges::fill(reads_, 0);
    std::set<int> used_by_first;
    fleet.handler = [&](const Request& request, int replica) {
      if (request.id > 0) return kOk;
      used_by_first.insert(replica);
      return kInternal;
    };
    serve(60);
    EXPECT_EQ(used_by_first.size(), replicas_);
    EXPECT_EQ(ejections(), 0);
  });
}

TEST_F(FixedPages, AFrozenReplicaIsEjectedAndSpoilsNoPage) {
  for_each_shape(2, [&](Fleet& fleet) {
    fleet.set_fault(0, {kFrozen});
    EXPECT_LT(std::ranges::max(serve(70), {}, &PageResult::took).took, 400ms);
    EXPECT_EQ(ejections(), 1);
    EXPECT_EQ(Fleet::ejected_now(), 1);
  });
}

TEST_F(FixedPages, MethodsThatFailEverywhereEjectNobodyAndHideNobody) {
  for_each_shape(2, [&](Fleet& fleet) {
    const int last = reads_.back();
    fleet.handler = [=](const Request& request, int /*replica*/) {
      return request.method > 0 && request.method == last ? kOk : kInternal;
    };
    serve(30);
    EXPECT_EQ(ejections(), 0);
    if (last == 0) return;
    fleet.set_fault(0, {kFrozen});
    serve(70);
    EXPECT_EQ(ejections(), 1);
  });
}

TEST_F(FixedPages, ALoneVisitorIsNotLeftWaitingForAFrozenReplica) {
  for_each_shape(2, [&](Fleet& fleet) {
    fleet.set_fault(0, {kFrozen});
    for (int page = 0; page < 2 * replicas_; ++page) EXPECT_LT(serve(1).at(0).took, 400ms);
  });
}

class Keys : public LoopTest {
 protected:
  static constexpr int kKeys = 120;

  Proxy<void> read(int key) { return protocol_.call({0, key, absl::StrCat(key)}); }

  // Reads each key once, and with each the `hot` ones too. Returns who had each of the others.
  std::map<int, std::set<int>> homes(Fleet& fleet, int hot, absl::StatusCode code_of_hot) {
    std::map<int, std::set<int>> found;
    fleet.handler = [&](const Request& request, int replica) {
      if (request.id < 0) return code_of_hot;
      found[static_cast<int>(request.id)].insert(replica);
      return kOk;
    };
    std::vector<Proxy<void>> calls;
    for (int key = 0; key < kKeys; ++key, sleep(20ms)) {
      calls.push_back(read(key));
      for (int i = 1; i <= hot; ++i) calls.push_back(read(-i));
    }
    for (const Proxy<void>& call : calls) (void)call.ok();
    fleet.handler = nullptr;
    return found;
  }

  GrpcProtocol protocol_;
};

TEST_F(Keys, AFewThatFailOrAreSlowMoveNoOther) {
  for (const int hot : {1, 4}) {
    for (const auto code : {kInternal, kUnavailable, kResourceExhausted, kOk}) {
      run([&] {
        Fleet fleet(protocol_, 4);
        const auto usual = homes(fleet, 0, kOk);
        const int before = Fleet::ejections_so_far();
        fleet.latency = [=](const Request& request) {
          return request.id < 0 && code == kOk ? 800ms : 10ms;
        };
        EXPECT_EQ(homes(fleet, hot, code), usual);
        EXPECT_EQ(Fleet::ejections_so_far(), before);
      });
    }
  }
}

TEST_F(Keys, AReplicaThatFailsAllOfItsOwnLosesThemAndGetsThemBack) {
  run([&] {
    Fleet fleet(protocol_, 4);
    const auto usual = homes(fleet, 0, kOk);
    fleet.set_fault(0, {kFails});
    homes(fleet, 0, kOk);
    EXPECT_EQ(Fleet::ejected_now(), 1);
    fleet.set_fault(0, {});
    sleep(30s);
    homes(fleet, 0, kOk);
    EXPECT_EQ(homes(fleet, 0, kOk), usual);
  });
}

TEST_F(Keys, AFrozenReplicaIsEjectedHoweverFewItHas) {
  for (const int keys : {1, 2, 8}) {
    run([&] {
      Fleet fleet(protocol_, 4);
      const Traffic traffic{.length = 2s, .keys = keys};
      serve_pages(protocol_, traffic);
      const std::vector<int> shares = fleet.take_shares();
      fleet.set_fault(static_cast<int>(std::ranges::max_element(shares) - shares.begin()),
                      {kFrozen});
      EXPECT_EQ(spoiled_share(serve_pages(protocol_, traffic)), 0) << keys;
      EXPECT_EQ(Fleet::ejected_now(), 1) << keys;
    });
  }
}

using ShortDeadlines = Keys;

TEST_F(ShortDeadlines, BlameNobodyIfNoReplicaCouldMeetThem) {
  run([&] {
    Fleet fleet(protocol_, 4);
    homes(fleet, 0, kOk);
    const int before = Fleet::ejections_so_far();
    for (int i = 0; i < 50; ++i) {
      const Scope scope({.timeout = 3ms});
      EXPECT_FALSE(read(0).ok());
    }
    homes(fleet, 0, kOk);
    EXPECT_EQ(Fleet::ejections_so_far(), before);
  });
}

TEST_F(ShortDeadlines, DoNotHideAFrozenReplica) {
  run([&] {
    Fleet fleet(protocol_, 3, {.calls = {.timeout = 20ms}});
    serve_pages(protocol_, {.length = 100ms});
    fleet.set_fault(0, {kFrozen});
    EXPECT_LT(spoiled_share(serve_pages(protocol_, {.pages_per_second = 200, .length = 1s})), 10);
  });
}

}  // namespace
}  // namespace fanout::test
