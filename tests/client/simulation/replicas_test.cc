// One kind of trouble at a time, with a simulated fleet: replicas that freeze, fail, move and come
// back.

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>

#include "fanout/proxy/task.h"
#include "tests/client/simulation/simulation.h"
#include "tests/loop/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using enum Fault::Kind;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::Le;

constexpr std::array kBalancers = {Balancing::kRoundRobin, Balancing::kPowerOfTwoChoices};

class FleetTest : public LoopTest {
 protected:
  // Runs `script` once the fleet has served a second's pages.
  void with(int replicas, const ServiceOptions& options,
            const std::function<void(Fleet&)>& script) {
    run([&] {
      Fleet fleet(protocol_, replicas, options);
      serve(1s);
      fleet.take_shares();
      script(fleet);
    });
  }

  std::vector<PageResult> serve(Duration length, double pages_per_second = 50) {
    return serve_pages(protocol_, {pages_per_second, length});
  }

  bool write() { return protocol_.call({Protocol::kWrite, ++writes_}).ok(); }

  GrpcProtocol protocol_;
  std::int64_t writes_ = 0;
};

using Outliers = FleetTest;
using Lookups = FleetTest;
using PickFirst = FleetTest;

Duration slowest(const std::vector<PageResult>& pages) {
  return std::ranges::max(pages, {}, &PageResult::took).took;
}

TEST_F(Outliers, CallsLeaveAFrozenReplicaWithinASecondAndNoPageIsLost) {
  for (const Balancing balancing : kBalancers) {
    for (const Fault::Kind kind : {kFrozen, kHangs, kSlow}) {
      with(3, {.balancing = balancing}, [&](Fleet& fleet) {
        fleet.set_fault(0, {kind});
        auto pages = async([&] { return serve(10s); });
        sleep(1s);
        fleet.take_shares();
        EXPECT_EQ(spoiled_share(*pages), 0);
        EXPECT_LT(slowest(*pages), 1s);
        EXPECT_LE(fleet.take_shares()[0], 8);  // Trials.
      });
    }
  }
}

TEST_F(Outliers, ThousandsOfStuckCallsAreRescued) {
  with(3, {}, [&](Fleet& fleet) {
    serve(1s, 2000);
    fleet.set_fault(0, {kFrozen});
    EXPECT_EQ(spoiled_share(serve(1500ms, 2000)), 0);
  });
}

TEST_F(Outliers, AFrozenReplicaIsFoundAmongManyThatEachGetFewCalls) {
  with(200, {}, [&](Fleet& fleet) {
    for (int replica = 0; replica < 40; ++replica) fleet.set_fault(replica, {kFrozen});
    // Each method takes 4 s for a round, and has asked every replica within two.
    EXPECT_EQ(spoiled_share(serve(8s)), 0);
    EXPECT_EQ(Fleet::ejected_now(), 40);
  });
}

TEST_F(Outliers, TrialsLoseNoWriteDelayFewPagesAndBringTheReplicaBack) {
  with(3, {}, [&](Fleet& fleet) {
    fleet.set_fault(0, {kFrozen});
    serve(1s);
    fleet.take_shares();
    const auto pages = serve_pages(protocol_, {.length = 8s, .write_every = 1});
    EXPECT_LT(slowest(pages), 300ms);
    const auto delayed = [](const PageResult& page) { return page.took > 11ms; };
    EXPECT_LE(std::ranges::count_if(pages, delayed), 3);  // After pauses of 1, 2 and 4 s.
    EXPECT_TRUE(std::ranges::all_of(pages, &PageResult::write_succeeded));
    EXPECT_GT(fleet.take_shares()[0], 0);
    fleet.set_fault(0, {});
    serve(10s);
    fleet.take_shares();
    serve(600ms);
    EXPECT_THAT(fleet.take_shares(), Each(AllOf(Ge(45), Le(55))));
  });
}

TEST_F(Outliers, AWriteThatIsStuckIsNeverSentAgain) {
  with(5, {}, [&](Fleet& fleet) {
    fleet.set_fault(0, {kHangs});
    const auto pages = serve_pages(protocol_, {.length = 2s, .write_every = 1});
    EXPECT_TRUE(std::ranges::any_of(pages, &PageResult::write_maybe_executed));
    EXPECT_THAT(fleet.runs_of_write, Each(::testing::Pair(::testing::_, 1)));
  });
}

TEST_F(Outliers, WithRetriesOffNoReadIsSentTwice) {
  with(3, {.calls = {.retry = RetryPolicy{.max_attempts = 1}}}, [&](Fleet& fleet) {
    fleet.set_fault(0, {kHangs});
    EXPECT_LT(spoiled_share(serve(10s)), 5);
    EXPECT_EQ(fleet.attempts, 11 * 50 * 5);
  });
}

TEST_F(Outliers, CallersWhoGiveUpEarlyDoNotHideAFrozenReplica) {
  with(3, {}, [&](Fleet& fleet) {
    fleet.set_fault(0, {kFrozen});
    for (int i = 0; i < 100; ++i) {
      const auto call = protocol_.call({0, i});
      const auto companion = protocol_.call({0, i});
      sleep(80ms);
    }
    EXPECT_LT(fleet.take_shares()[0], 20);
  });
}

TEST_F(Outliers, AReplicaThatSlowsDownGraduallyIsEjectedToo) {
  with(3, {}, [&](Fleet& fleet) {
    auto pages = async([&] { return serve(10s); });
    for (int step = 1; step <= 100; ++step) {
      fleet.set_fault(0, {.kind = kSlow, .delay = step * 30ms});
      sleep(100ms);
    }
    EXPECT_EQ(spoiled_share(*pages), 0);
  });
}

TEST_F(Outliers, SlownessThatAllShareAndOneSlowMethodEjectNobody) {
  with(5, {}, [&](Fleet& fleet) {
    const int before = Fleet::ejections_so_far();
    fleet.latency = [](const Protocol::Request& request) {
      return request.method == 2 ? 4s : 10ms;
    };
    serve(6s);
    fleet.set_all({kSlow});
    serve(6s);
    EXPECT_EQ(Fleet::ejections_so_far(), before);
    EXPECT_EQ(fleet.attempts, 13 * 50 * 5);
  });
}

TEST_F(Outliers, LoadIsEvenSoonAfterAnOutageThatAllShared) {
  for (const Balancing balancing : kBalancers) {
    for (const Fault::Kind kind : {kFails, kFrozen}) {
      with(10, {.balancing = balancing}, [&](Fleet& fleet) {
        auto pages = async([&] { return serve(21s); });
        fleet.set_all({kind});
        sleep(16s);
        EXPECT_LE(Fleet::ejected_now(), 5);
        for (int replica = 0; replica < 10; ++replica) {
          fleet.set_fault(replica, {});
          sleep(10ms);
        }
        sleep(2s);
        fleet.take_shares();
        sleep(2s);
        EXPECT_THAT(fleet.take_shares(), Each(AllOf(Ge(25), Le(75))));
        pages.wait();
      });
    }
  }
}

TEST_F(Outliers, TheBacklogOfASharedFreezeDoesNotHideTheNextFrozenReplica) {
  with(3, {}, [&](Fleet& fleet) {
    auto earlier = async([&] { return serve(22s); });
    fleet.set_all({kFrozen});
    sleep(20s);
    fleet.set_all({});
    earlier.wait();
    fleet.set_fault(0, {kFrozen});
    EXPECT_EQ(spoiled_share(serve(5s)), 0);
  });
}

TEST_F(Outliers, AtMostHalfAreEjected) {
  with(10, {}, [&](Fleet& fleet) {
    for (int replica = 0; replica < 8; ++replica) {
      fleet.set_fault(replica, {kFails});
      serve(1s);
      EXPECT_LE(Fleet::ejected_now(), 5);
      if (replica == 4) {
        EXPECT_EQ(Fleet::ejected_now(), 5);
      }
    }
  });
}

TEST_F(Outliers, AReplicaThatHasRecoveredMakesRoomForTheNextToBeEjected) {
  for (const int replicas : {2, 3}) {
    with(replicas, {}, [&](Fleet& fleet) {
      fleet.set_fault(0, {kFrozen});
      serve(20s);
      fleet.set_fault(0, {});
      fleet.set_fault(1, {replicas == 2 ? kFails : kFrozen});
      // With two, the reads that fail before the other is back have nowhere to go.
      EXPECT_LE(spoiled_share(serve(5s)), replicas == 2 ? 3 : 0);
    });
  }
}

TEST_F(Outliers, AReplicaThatFailsHalfItsReadsSpoilsAlmostNoPage) {
  for (const Balancing balancing : kBalancers) {
    for (const auto code : {absl::StatusCode::kUnavailable, absl::StatusCode::kInternal}) {
      with(3, {.balancing = balancing}, [&](Fleet& fleet) {
        fleet.set_fault(0, {.kind = kFails, .share = 0.5, .code = code});
        EXPECT_LT(spoiled_share(serve(60s)), code == absl::StatusCode::kInternal ? 1 : 0.5);
      });
    }
  }
}

TEST_F(Outliers, FailuresThatAllHaveNowAndThenEjectNobody) {
  with(3, {}, [&](Fleet& fleet) {
    const int before = Fleet::ejections_so_far();
    fleet.set_all({.kind = kFails, .share = 0.01});
    serve(10s, 200);
    EXPECT_EQ(Fleet::ejections_so_far(), before);
  });
}

TEST_F(Lookups, AWriteFollowsAServerThatHasMoved) {
  using enum Fleet::Leftover;
  for (const Fleet::Leftover leftover : {kRefusal, kSilence, kAnotherServer}) {
    for (const Duration idle : {0ms, 1ms, 500ms, 60'000ms}) {
      with(1, {}, [&](Fleet& fleet) {
        fleet.lookup_time = 300ms;
        fleet.move(0, leftover);
        sleep(idle);
        const TimePoint start = now();
        EXPECT_TRUE(write());
        EXPECT_LT(now() - start, 320ms);
        EXPECT_EQ(fleet.calls_to_other_servers, 0);
      });
    }
  }
}

TEST_F(Lookups, ANameThatMovesAfterItsServerHasClosedIsLookedUpAgain) {
  with(1, {}, [&](Fleet& fleet) {
    fleet.close_connections(0);
    sleep(1s);
    EXPECT_EQ(fleet.lookups, 2);
    fleet.move(0, Fleet::Leftover::kAnotherServer);
    EXPECT_TRUE(write());
    EXPECT_EQ(fleet.calls_to_other_servers, 0);
  });
}

TEST_F(Lookups, ACallDoesNotWaitOutASilentAddressOnceTheNameHasMoved) {
  with(1, {}, [&](Fleet& fleet) {
    fleet.close_connections(0);
    fleet.set_fault(0, {kFrozen});
    const TimePoint start = now();
    auto written = async([&] { return write(); });
    sleep(100ms);
    fleet.move(0, Fleet::Leftover::kSilence);
    EXPECT_TRUE(*written);
    EXPECT_LT(now() - start, 1s);
  });
}

TEST_F(Lookups, ADeadAddressCausesFewLookups) {
  with(3, {}, [&](Fleet& fleet) {
    fleet.kill(0);
    serve(1min, 2);
    const int before = fleet.lookups;
    EXPECT_EQ(spoiled_share(serve(5min, 2)), 0);
    EXPECT_LE(fleet.lookups - before, 14);
  });
}

TEST_F(Lookups, ConnectionsThatKeepEndingCauseOneLookupASecondAndDelayNothing) {
  with(1, {}, [&](Fleet& fleet) {
    auto pages = async([&] { return serve(10s); });
    for (int i = 0; i < 200; ++i) {
      fleet.close_connections(0);
      sleep(50ms);
    }
    EXPECT_LT(slowest(*pages), 20ms);
    EXPECT_LE(fleet.lookups, 18);  // The first, a burst of five, and one for each second.
  });
}

ServiceOptions pick_first() {
  return {.service_config = R"({"loadBalancingConfig": [{"pick_first": {}}]})"};
}

TEST_F(PickFirst, TheStandbyGetsNothingUntilThePrimaryIsLostAndThenKeepsItAll) {
  with(2, pick_first(), [&](Fleet& fleet) {
    const auto shares_of_writes = [&] {
      for (int i = 0; i < 10; ++i) EXPECT_TRUE(write());
      return fleet.take_shares();
    };
    EXPECT_THAT(shares_of_writes(), ElementsAre(10, 0));
    fleet.close_connections(0);
    EXPECT_THAT(shares_of_writes(), ElementsAre(10, 0));
    fleet.kill(0);
    EXPECT_THAT(shares_of_writes(), ElementsAre(0, 10));
    fleet.restart(0);
    sleep(1min);
    EXPECT_THAT(shares_of_writes(), ElementsAre(0, 10));
    fleet.close_connections(1);
    EXPECT_THAT(shares_of_writes(), ElementsAre(10, 0));
  });
}

TEST_F(PickFirst, APrimaryThatFailsCallsIsNotEjected) {
  with(2, pick_first(), [&](Fleet& fleet) {
    fleet.set_fault(0, {kFails});
    EXPECT_EQ(spoiled_share(serve(1s)), 100);
    EXPECT_EQ(fleet.take_shares()[1], 0);
  });
}

TEST_F(PickFirst, AShuffledListSpreadsClientsOverTheReplicas) {
  run([&] {
    std::vector<int> clients(3);
    for (int client = 0; client < 60; ++client) {
      Fleet fleet(
          protocol_, 3,
          {.service_config =
               R"({"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": true}}]})"});
      EXPECT_TRUE(write() && write());
      const std::vector<int> shares = fleet.take_shares();
      ++clients.at(std::ranges::find(shares, 2) - shares.begin());
    }
    EXPECT_THAT(clients, Each(Ge(1)));
  });
}

TEST_F(FleetTest, EveryRunInVirtualTimeIsTheSame) {
  const auto history = [&](Balancing balancing) {
    std::vector<std::int64_t> events;
    with(20, {.balancing = balancing}, [&](Fleet& fleet) {
      fleet.set_fault(0, {kFrozen});
      fleet.set_fault(1, {.kind = kFails, .share = 0.5});
      for (int replica = 2; replica < 9; ++replica) fleet.move(replica, Fleet::Leftover::kRefusal);
      for (const PageResult& page : serve(3s)) events.push_back(page.took.count());
      for (const int share : fleet.take_shares()) events.push_back(share);
    });
    return events;
  };
  for (const Balancing balancing : kBalancers) EXPECT_EQ(history(balancing), history(balancing));
}

}  // namespace
}  // namespace fanout::test
