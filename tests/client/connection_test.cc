// How the native transport finds, shares and replaces its connections to real servers.

#include <memory>
#include <semaphore>
#include <set>
#include <stdexcept>

#include "fanout/loop/offload.h"
#include "fanout/proxy/task.h"
#include "tests/client/fixture.h"
#include "tests/client/scratch_folder.h"

namespace fanout::test {
namespace {

using probe::Reply;
using probe::STARTED;

using ConnectionTest = LoopTest;

// Virtual time would jump to a call's deadline while a real server thinks. Here it stands still.
void with_clock_stopped(const std::function<void()>& body) {
  std::binary_semaphore done(0);
  const auto hold = async([&] { offload([&] { done.acquire(); }); });
  const OnExit release([&] { done.release(); });
  body();
}

// Calls until `server` answers, and returns that reply.
Reply reply_from(const TestServer& server, const Service& service) {
  for (int i = 0; i < 20'000; ++i) {
    Reply reply = *service.async(rpc::write);
    if (reply.port() == server.port()) return reply;
  }
  throw std::runtime_error(server.target() + " gets no calls");
}

std::size_t connections_of(const std::vector<Proxy<Reply>>& calls) {
  std::set<std::string> peers;
  for (const auto& call : calls) peers.insert(call->peer());
  return peers.size();
}

TEST_F(ConnectionTest, ReachesAServerByEveryFormOfTarget) {
  const ScratchFolder folder;
  const TestServer server({"--also=unix:" + folder / "socket"});
  const TestServer abstract({"--also=unix-abstract:" + folder.path()});
  const std::string port = std::to_string(server.port());
  for (const std::string& target :
       {"localhost:" + port, "dns:///localhost:" + port, " LocalHost:" + port + "\n",
        "ipv4:" + server.target(), "unix:" + folder / "socket", "unix://" + folder / "socket",
        "unix-abstract:" + folder.path()}) {
    EXPECT_TRUE(succeeds(Service(target, {.security = Plaintext{}}).async(rpc::read))) << target;
  }
  EXPECT_TRUE(succeeds(Service("http://" + server.target() + "/").async(rpc::read)));
  EXPECT_EQ(abstract.count(STARTED), 1);
  EXPECT_TRUE(fails(Service("unix:" + folder / "none", {.security = Plaintext{}}).async(rpc::write),
                    Code::kUnavailable, {folder / "none", "No such file"}));
}

TEST_F(ConnectionTest, CallsAboveTheServersStreamLimitGetMoreConnections) {
  const TestServer server({"--max_streams=100"});
  const Service service = server.service({.calls = {.timeout = 1min}});
  std::vector<Proxy<Reply>> calls;
  while (calls.size() < 500) calls.push_back(service.async(rpc::write, "id", "gate"));
  EXPECT_EQ(server.await(STARTED, "id", 500), 500);
  server.open("gate");
  EXPECT_EQ(connections_of(calls), 5U);
}

TEST_F(ConnectionTest, CallsAboveAllConnectionsWaitTheirTurn) {
  const TestServer server({"--max_streams=2"});
  const Service service = server.service({.max_connections = 2});
  std::vector<Proxy<Reply>> calls;
  while (calls.size() < 20) calls.push_back(service.async(rpc::write, "id", "gate"));
  EXPECT_EQ(server.await(STARTED, "id", 4), 4);
  server.open("gate");
  EXPECT_EQ(connections_of(calls), 2U);
  EXPECT_EQ(server.count(STARTED), 20);
}

TEST_F(ConnectionTest, RecycledConnectionsLoseNoWriteAndRepeatNone) {
  const TestServer server({"--max_age_ms=100"});
  const Service service = server.service();
  std::set<std::string> connections;
  int sent = 0;
  Loop().run([&] {
    std::vector<Task<void>> callers;
    while (callers.size() < 20) {
      callers.push_back(async([&] {
        while (sent < 10'000 || (connections.size() < 5 && sent < 200'000)) {
          const auto reply = service.async(rpc::write, std::to_string(++sent));
          ASSERT_TRUE(succeeds(reply));
          ASSERT_EQ(reply->number(), 1);
          connections.insert(reply->peer());
        }
      }));
    }
  });
  EXPECT_GE(connections.size(), 5U);
  EXPECT_EQ(server.count(STARTED), sent);
}

TEST_F(ConnectionTest, StreamOutlivesTheRecyclingOfItsConnection) {
  const TestServer server({"--max_age_ms=100"});
  const Service service = server.service();
  auto chat = service.stream(rpc::chat);
  chat.write({});
  const std::string first = chat.read().value().peer();
  const Scope scope({.timeout = 20s});
  while ((*service.async(rpc::write)).peer() == first) {
  }
  chat.write({});
  EXPECT_EQ(chat.read().value().peer(), first);
}

TEST_F(ConnectionTest, CallsSucceedSoonAfterALongOutage) {
  TestServer server;
  const Service service = server.service();
  run([&] {
    with_clock_stopped([&] { EXPECT_TRUE(succeeds(service.async(rpc::write))); });
    server.stop();
    while (elapsed() < 30'000) {
      ASSERT_TRUE(fails(service.async(rpc::write), Code::kUnavailable));
      EXPECT_NE(service.state(), ConnectionState::kReady);
      sleep(100ms);
    }
    server.start();
    sleep(2400ms);
    with_clock_stopped([&] { EXPECT_TRUE(succeeds(service.async(rpc::write))); });
  });
}

TEST_F(ConnectionTest, AddressesTakeTurnsAndADeadOneIsSkipped) {
  TestServer dead;
  const TestServer a;
  const TestServer b;
  dead.stop();
  const Service service("ipv4:" + dead.target() + "," + a.target() + "," + b.target(),
                        {.security = Plaintext{}});
  reply_from(a, service);
  reply_from(b, service);
  // Another method, so that these calls are whole rounds of its turns.
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(succeeds(service.async(rpc::read, "id")));
  EXPECT_EQ(a.count(STARTED, "id"), 10);
  EXPECT_EQ(b.count(STARTED, "id"), 10);
}

struct Directory : Resolver {
  std::vector<std::string> resolve(const std::string& name) override {
    names.push_back(name);
    yield();
    if (broken) throw std::runtime_error("the directory is down");
    return targets;
  }

  Strings targets;
  Strings names;
  bool broken = false;
};

class ResolverTest : public LoopTest {
 public:
  const TestServer old_replica;
  const TestServer new_replica;
  const std::shared_ptr<Directory> directory = std::make_shared<Directory>();
  const Service service{"directory:///probe", {.security = Plaintext{}, .resolver = directory}};
};

TEST_F(ResolverTest, AddedReplicaGetsCallsAfterOneRefreshAndTheOldKeepsItsConnection) {
  directory->targets = {old_replica.target()};
  run([&] {
    std::string connection;
    with_clock_stopped([&] { connection = reply_from(old_replica, service).peer(); });
    directory->targets.push_back(new_replica.target());
    sleep(30s);
    with_clock_stopped([&] {
      reply_from(new_replica, service);
      EXPECT_EQ(reply_from(old_replica, service).peer(), connection);
    });
  });
  EXPECT_EQ(directory->names, Strings(2, "directory:///probe"));
}

TEST_F(ResolverTest, RemovedReplicaFinishesItsCallsAndGetsNoMore) {
  directory->targets = {old_replica.target()};
  run([&] {
    const auto held = service.with({.timeout = 1h}).async(rpc::write, "held", "gate");
    with_clock_stopped([&] { old_replica.await(STARTED, "held"); });
    directory->targets = {new_replica.target()};
    sleep(30s);
    with_clock_stopped([&] {
      reply_from(new_replica, service);
      for (int i = 0; i < 4; ++i) EXPECT_EQ((*service.async(rpc::read)).port(), new_replica.port());
      old_replica.open("gate");
      EXPECT_TRUE(succeeds(held));
    });
  });
}

TEST_F(ResolverTest, FailureIsNamedAtFirstAndLaterLeavesTheReplicasInUse) {
  run([&] {
    EXPECT_TRUE(fails(service.async(rpc::write), Code::kUnavailable, {"found no replica"}));
    EXPECT_EQ(service.state(), ConnectionState::kFailed);
    directory->broken = true;
    sleep(3s);
    EXPECT_TRUE(fails(service.async(rpc::write), Code::kUnavailable,
                      {"directory:///probe", "the directory is down"}));
    directory->broken = false;
    directory->targets = {old_replica.target()};
    for (int round = 0; round < 3; ++round) {
      sleep(30s);
      with_clock_stopped([&] { EXPECT_TRUE(succeeds(service.async(rpc::write))); });
      directory->broken = true;
    }
  });
  EXPECT_EQ(directory->names.size(), 5U);
}

TEST_F(ConnectionTest, ResolverThatHangsIsGivenUp) {
  struct Stuck : Resolver {
    std::vector<std::string> resolve(const std::string& /*name*/) override {
      sleep(24h);
      return {};
    }
  };
  const Service service("probe", {.security = Plaintext{}, .resolver = std::make_shared<Stuck>()});
  run([&] {
    EXPECT_TRUE(fails(service.with({.timeout = 1s}).async(rpc::write), Code::kDeadlineExceeded,
                      {"while connecting"}));
    EXPECT_EQ(service.state(), ConnectionState::kConnecting);
    EXPECT_TRUE(fails(service.with({.timeout = 1h}).async(rpc::write), Code::kUnavailable,
                      {"cannot resolve probe"}));
    EXPECT_EQ(elapsed(), 10'000);
  });
}

}  // namespace
}  // namespace fanout::test
