// Each policy once more, against grpc++ servers in processes of their own.

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <csignal>
#include <set>

#include "fanout/client/deduplicate.h"
#include "fanout/client/loader.h"
#include "fanout/client/scatter.h"
#include "fanout/loop/scope.h"
#include "tests/client/server/test_server.h"
#include "tests/loop/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Code = absl::StatusCode;
namespace rpc = probe::probe_rpc;
using probe::STARTED;

probe::Request failing(const std::string& id, int times = 0) {
  probe::Request request;
  request.set_id(id);
  request.set_code(static_cast<int>(Code::kUnavailable));
  request.set_failures(times);
  return request;
}

class RealServers : public LoopTest {
 protected:
  // Both servers as replicas of one service, each of which has answered.
  Service replicas(ServiceOptions options = {}) {
    options.security = Plaintext{};
    Service service("ipv4:" + a_.target() + "," + b_.target(), std::move(options));
    for (std::set<int> seen; seen.size() < 2;) seen.insert(service.async(rpc::read).wait().port());
    return service;
  }

  int started(const std::string& id) const { return a_.count(STARTED, id) + b_.count(STARTED, id); }

  TestServer a_;
  TestServer b_;
};

TEST_F(RealServers, AReadIsRetriedAndAWriteIsNot) {
  const Service service = a_.service();
  const auto read = service.async(rpc::read, failing("read", 1));
  EXPECT_EQ(read->number(), 2);
  EXPECT_EQ(service.async(rpc::write, failing("write", 1)).status().code(), Code::kUnavailable);
  EXPECT_EQ(started("write"), 1);
}

TEST_F(RealServers, TheServiceConfigDeclaresAWriteSafeAndTheBudgetEndsTheRetries) {
  const Service service = a_.service({.service_config = R"({"methodConfig": [{
      "name": [{"service": "probe.Probe", "method": "Write"}],
      "retryPolicy": {"maxAttempts": 3, "initialBackoff": "0.001s", "maxBackoff": "0.001s",
                      "backoffMultiplier": 1, "retryableStatusCodes": ["UNAVAILABLE"]}}]})"});
  EXPECT_EQ(service.async(rpc::write, failing("twice", 2)).wait().number(), 3);
  for (int i = 0; i < 50; ++i) EXPECT_FALSE(service.async(rpc::write, failing("always")).ok());
  EXPECT_EQ(started("always"), 52);
}

TEST_F(RealServers, AHedgeGoesToTheOtherReplicaAndTheLoserIsCancelled) {
  const auto call =
      replicas().with({.hedge = HedgePolicy{.delay = 1ms}}).async(rpc::read, "hedged", "gate");
  a_.await(STARTED, "hedged");
  b_.await(STARTED, "hedged");
  b_.open("gate");
  EXPECT_EQ(call->port(), b_.port());
  EXPECT_EQ(a_.await(probe::CANCELLED, "hedged"), 1);
}

TEST_F(RealServers, AHedgeWhoseReplicaDiesDoesNotFailTheCall) {
  const Service service = replicas().with({.hedge = HedgePolicy{.delay = 1ms}});
  const std::array calls = {service.async(rpc::read, "both", "gate"),
                            service.async(rpc::read, "both", "gate")};
  while (started("both") < 4) yield();
  b_.stop();
  a_.open("gate");
  for (const auto& call : calls) EXPECT_EQ(call->port(), a_.port());
}

TEST_F(RealServers, WhenAReplicaDiesNoReadFailsAndNoWriteRunsTwice) {
  const Service service = replicas();
  std::vector<Proxy<probe::Reply>> reads(200);
  std::vector<Proxy<probe::Reply>> writes(20);
  for (auto& call : reads) call = service.async(rpc::read, "read", "gate");
  for (auto& call : writes) call = service.async(rpc::write, "write", "gate");
  a_.await(STARTED, "write", 10);
  b_.await(STARTED, "write", 10);
  b_.stop();
  a_.open("gate");
  EXPECT_TRUE(all(reads).ok());
  EXPECT_EQ(std::ranges::count_if(writes, [](const auto& call) { return call.ok(); }), 10);
  EXPECT_EQ(a_.count(STARTED, "write"), 10);
}

TEST_F(RealServers, TwoChoicesLeaveAReplicaThatFailsFast) {
  const Service service = replicas({.balancing = Balancing::kPowerOfTwoChoices, .ejection = {}});
  // Only b still has failures to give for this id.
  const probe::Request request = failing("choice", 60);
  for (int i = 0; i < 60; ++i) EXPECT_FALSE(a_.service().async(rpc::write, request).ok());
  int failures = 0;
  for (int i = 0; i < 60; ++i) failures += service.async(rpc::write, request).ok() ? 0 : 1;
  EXPECT_LT(failures, 15);
}

TEST_F(RealServers, AFailingReplicaIsEjected) {
  const Service service = replicas({.ejection = BreakerPolicy{.failures = 2, .pause = 1h}});
  const probe::Request request = failing("eject", 10);
  for (int i = 0; i < 10; ++i) EXPECT_FALSE(a_.service().async(rpc::write, request).ok());
  for (int i = 0; i < 20; ++i) (void)service.async(rpc::write, request).ok();
  // Its second failure counts once a has answered, and the next round may begin with b.
  EXPECT_GE(b_.count(STARTED, "eject"), 2);
  EXPECT_LE(b_.count(STARTED, "eject"), 3);
}

TEST_F(RealServers, ReadsStuckOnAStoppedProcessAreRescuedAndItIsTakenBackLater) {
  const Service service = replicas({.calls = {.timeout = 1min}});
  b_.signal(SIGSTOP);
  std::vector<Proxy<probe::Reply>> reads(40);
  for (auto& call : reads) call = service.async(rpc::read);
  for (const auto& call : reads) EXPECT_EQ(call->port(), a_.port());
  for (int i = 0; i < 10; ++i) EXPECT_EQ(service.async(rpc::write).wait().port(), a_.port());
  b_.signal(SIGCONT);
  const Scope scope({.timeout = 1min});
  while (service.async(rpc::read).wait().port() != b_.port()) sleep(5ms);
}

TEST_F(RealServers, AfterAGoawayNoWriteGoesToTheAddressThatTheNameHasLeft) {
  struct Directory : Resolver {
    std::vector<std::string> resolve(const std::string& /*name*/) override {
      return {"127.0.0.1:" + std::to_string(port)};
    }
    std::atomic<int> port = 0;
  };
  // It goes on listening, as would another server that had taken over its address.
  const TestServer leaving({"--max_age_ms=200"});
  const auto directory = std::make_shared<Directory>();
  directory->port = leaving.port();
  const Service service("probe",
                        {.security = Plaintext{}, .resolver = directory, .resolve_interval = 1h});
  service.connect().wait();
  directory->port = a_.port();
  std::set<std::string> old_connections;
  const Scope scope({.timeout = 1min});
  for (probe::Reply reply; (reply = *service.async(rpc::write)).port() != a_.port(); sleep(1ms)) {
    old_connections.insert(reply.peer());
  }
  EXPECT_LE(old_connections.size(), 1U);
}

TEST_F(RealServers, PickFirstTurnsToTheStandbyOnlyWhenThePrimaryIsGone) {
  const Service service("ipv4:" + a_.target() + "," + b_.target(),
                        {.security = Plaintext{}, .balancing = Balancing::kPickFirst});
  // On a busy machine the standby may win the race to connect, as it may in gRPC.
  const int first = service.async(rpc::write).wait().port();
  for (int i = 0; i < 10; ++i) EXPECT_EQ(service.async(rpc::write).wait().port(), first);
  (first == a_.port() ? a_ : b_).stop();
  EXPECT_NE(service.async(rpc::read).wait().port(), first);
}

TEST_F(RealServers, AKeyGoesToOneReplicaFromTheFirstCallOn) {
  const auto ports = [&] {
    const Service cold("ipv4:" + a_.target() + "," + b_.target(), {.security = Plaintext{}});
    std::vector<Proxy<int>> found(40);
    for (std::size_t key = 0; key < found.size(); ++key) {
      found[key] =
          cold.with({.hash_key = std::to_string(key)}).async(rpc::read).then(&probe::Reply::port);
    }
    return *all(found);
  };
  const std::vector<int> first = ports();
  EXPECT_EQ(first, ports());
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 2U);
}

TEST_F(RealServers, AReplicaThatIsNotServingGetsNoCalls) {
  a_.set_health("probe.Probe", false);
  b_.set_health("probe.Probe", true);
  const Service service("ipv4:" + a_.target() + "," + b_.target(),
                        {.security = Plaintext{}, .health_check = "probe.Probe"});
  for (int i = 0; i < 6; ++i) EXPECT_EQ(service.async(rpc::read).wait().port(), b_.port());
  a_.set_health("probe.Probe", true);
  while (service.async(rpc::read).wait().port() != a_.port()) yield();
}

TEST_F(RealServers, TheBreakerAndTheLimitKeepCallsFromTheServer) {
  const Service service = a_.service({.circuit_breaker = BreakerPolicy{.failures = 3, .pause = 1h},
                                      .max_calls_in_flight = 1,
                                      .max_queued_calls = 1});
  const auto held = service.async(rpc::write, "limited", "gate");
  const auto queued = service.async(rpc::write, "limited");
  EXPECT_EQ(service.async(rpc::write, "limited").status().code(), Code::kResourceExhausted);
  EXPECT_EQ(a_.await(STARTED, "limited"), 1);
  a_.open("gate");
  EXPECT_TRUE(all(held, queued).ok());

  for (int i = 0; i < 10; ++i) EXPECT_FALSE(service.async(rpc::write, failing("broken")).ok());
  EXPECT_EQ(started("broken"), 3);
}

TEST_F(RealServers, ScatterGivesWhatTheShardsHaveByTheLimit) {
  probe::Request request;
  request.set_gate("gate");
  a_.open("gate");
  auto replies = scatter(std::array{a_.service(), b_.service()}, rpc::read, request);
  replies[0].wait();
  b_.await(STARTED);
  const auto partial = gather(std::move(replies), 1ms);
  EXPECT_EQ(partial->at(0)->port(), a_.port());
  EXPECT_EQ(partial->at(1).status().code(), Code::kDeadlineExceeded);
  EXPECT_EQ(b_.await(probe::CANCELLED), 1);
}

TEST_F(RealServers, IdenticalReadsAndBatchedLookupsAreOneCallEach) {
  const Service service = a_.service();
  const Deduplicate once;
  EXPECT_TRUE(all(service.async(rpc::read, "same"), service.async(rpc::read, "same")).ok());
  EXPECT_EQ(started("same"), 1);

  Loop().run([&] {
    Loader<int, int> loader([&](const std::vector<int>& keys) {
      const auto reply = service.async(rpc::read, "batch");
      Loader<int, int>::Results results;
      for (const int key : keys) results[key] = reply->number();
      return results;
    });
    std::vector<Proxy<int>> values(100);
    for (int key = 0; key < 100; ++key) values[key] = loader.load(key);
    EXPECT_EQ(*all(values), std::vector<int>(100, 1));
  });
}

}  // namespace
}  // namespace fanout::test
