// Calls among loops and threads, and when a loop, a service or the process ends before them.

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <fstream>
#include <memory>
#include <optional>
#include <set>
#include <thread>

#include "fanout/proxy/promise.h"
#include "fanout/proxy/task.h"
#include "tests/client/fixture.h"

namespace fanout::test {
namespace {

using probe::CANCELLED;
using probe::FINISHED;
using probe::Reply;
using probe::STARTED;

using LifetimeTest = ClientTest;
FOR_EACH_TRANSPORT(LifetimeTest, Caller::kCoroutine);

TEST_P(LifetimeTest, WaitingSuspendsOnlyTheCoroutine) {
  run([&] {
    const auto held = async([&] { return (*service.async(rpc::read, "held", "gate")).id(); });
    EXPECT_TRUE(succeeds(service.async(rpc::read)));
    EXPECT_FALSE(held.ready());
    server.open("gate");
    EXPECT_EQ(*held, "held");
  });
}

TEST_P(LifetimeTest, PlainHandlerCallsButMayNotWait) {
  boost::asio::io_context io;
  const Loop loop(io);
  std::string id;
  boost::asio::post(io, [&] {
    const auto reply = service.async(rpc::read, "plain");
    EXPECT_TRUE(throws("then()", [&] { reply.wait(); }));
    EXPECT_TRUE(throws("spawn", [&] { service.stream(rpc::chat).read(); }));
    reply.on_settled([&](const Proxy<Reply>& settled) { id = settled->id(); });
  });
  io.run();
  EXPECT_EQ(id, "plain");
}

TEST_P(LifetimeTest, IdleConnectionLetsABorrowedContextReturnAndIsUsedAgain) {
  boost::asio::io_context io;
  Loop loop(io);
  Strings connections;
  for (int i = 0; i < 2; ++i) {
    loop.spawn([&] { connections.push_back((*service.async(rpc::read)).peer()); });
    io.restart();
    io.run();
  }
  ASSERT_EQ(connections.size(), 2U);
  EXPECT_EQ(connections[0], connections[1]);
}

TEST_P(LifetimeTest, EachLoopHasItsOwnConnectionAndThreadsShareOne) {
  std::mutex mutex;
  std::set<std::string> connections;
  const auto call = [&] {
    for (int i = 0; i < 50; ++i) {
      const Service copy = service;  // NOLINT(performance-unnecessary-copy-initialization)
      const auto reply = copy.async(rpc::write);
      const std::string peer = reply->peer();
      const std::lock_guard lock(mutex);
      connections.insert(peer);
    }
  };
  {
    std::vector<std::jthread> threads;
    for (int i = 0; i < 3; ++i) {
      threads.emplace_back(call);
      threads.emplace_back([&] { Loop().run(call); });
      threads.emplace_back([&] { Loop({.shared_connections = true}).run(call); });
    }
  }
  // A grpc::Channel has one for all.
  EXPECT_EQ(connections.size(), native() ? 4U : 1U);
  EXPECT_EQ(server.count(FINISHED), 450);
}

TEST_P(LifetimeTest, WriteOnSharedConnectionsOutlivesItsLoop) {
  Loop({.shared_connections = true}).run([&] { service.send(rpc::write, "id", "gate"); });
  EXPECT_FALSE(drain(10ms));
  server.open("gate");
  EXPECT_TRUE(drain(20s));
  EXPECT_EQ(server.count(FINISHED), 1);
}

TEST_P(LifetimeTest, ProxyOfALoopIsReadAndCancelledOnAnotherThread) {
  run([&] {
    const auto answered = service.async(rpc::read, "id");
    const auto held = service.async(rpc::write, "held", "never");
    const std::jthread other([&] {
      EXPECT_EQ(answered->id(), "id");
      held.cancel();
    });
    EXPECT_TRUE(fails(held, Code::kCancelled));
  });
}

TEST_P(LifetimeTest, StreamOfALoopThatIsNotRunningRefusesToWait) {
  Loop loop;
  auto chat = loop.run([&] { return service.stream(rpc::chat); });
  EXPECT_TRUE(throws("Loop::run", [&] { chat.read(); }));
}

TEST_P(LifetimeTest, UnreadFailureIsReportedOnceWithItsLine) {
  const auto request = ask({.code = Code::kAborted, .message = "conflict"});
  run([&] { service.send(rpc::write, request); });
  const unsigned line = __LINE__ - 1;
  const Diagnostic diagnostic = take_diagnostic();
  EXPECT_EQ(diagnostic.kind, Diagnostic::Kind::kUnreadFailure);
  EXPECT_EQ(diagnostic.place.line(), line);
  EXPECT_TRUE(contains(diagnostic.message, "Write at " + server.target() + ": conflict"));
}

TEST_P(LifetimeTest, ProxiesSettleAfterTheirServiceIsDroppedByACompletion) {
  run([&] {
    std::optional<Service> own = client();
    const auto held = own->async(rpc::read, "held", "gate");
    auto stream = own->stream(rpc::download, ask({.count = 1}));
    own->async(rpc::read).then([&](const Reply&) { own.reset(); }).wait();
    server.open("gate");
    EXPECT_EQ(held->id(), "held");
    EXPECT_TRUE(stream.read());
  });
}

// The destructor of the last grpc::Channel joins the threads on which calls complete.
TEST(LastOwnerTest, MayBeACancelledCall) {
  const TestServer server;
  for (int i = 1; i <= 5; ++i) {
    Loop().run([&] {
      const auto call =
          make_service(kTransports.back(), server.target()).async(rpc::read, "id", "never");
      server.await(STARTED, "id", i);
    });
    EXPECT_EQ(server.await(CANCELLED, "id", i), i);
  }
}

TEST_P(LifetimeTest, DestroyedLoopFailsItsStalledCallsAndThoseMadeMeanwhile) {
  std::vector<Proxy<Reply>> calls;
  const Service patient = service.with({.timeout = 1h});
  {
    Loop loop;
    loop.spawn([&] {
      const OnExit during_shutdown([&] { calls.push_back(patient.async(rpc::write, "late")); });
      for (int i = 0; i < 1000; ++i) calls.push_back(patient.async(rpc::read, "id", "never"));
      sleep(1h);
    });
    loop.run([&] { server.await(STARTED, "id", 1000); });
  }
  ASSERT_EQ(calls.size(), 1001U);
  for (const auto& call : calls) ASSERT_TRUE(fails(call, Code::kCancelled, {"shut down"}));
  EXPECT_EQ(server.await(CANCELLED, "id", 1000), 1000);
  EXPECT_EQ(server.count(STARTED, "late"), 0);
}

TEST_P(LifetimeTest, ReturningFromMainFinishesWritesAndCancelsTheRest) {
  Subprocess program(
      {"tests/client/exiting_client", native() ? "native" : "grpc", server.target()});
  server.await(STARTED, "", 4);
  server.open("gate");
  EXPECT_EQ(program.wait(), 0);
  EXPECT_EQ(server.count(FINISHED, "write"), 2);
  EXPECT_EQ(server.await(CANCELLED, "stream"), 1);
}

TEST_P(LifetimeTest, ReplyThatCameInTimeWinsOverItsDeadline) {
  run([&] {
    service.async(rpc::read).wait();
    const TimePoint deadline = now() + 3s;
    const auto reply = service.with({.timeout = 3s}).async(rpc::read, "id", "gate");
    server.await(STARTED, "id");
    // The loop is kept busy from before the answer until after the deadline.
    std::jthread([&] { server.open("gate"); }).join();
    std::this_thread::sleep_until(deadline + 100ms);
    EXPECT_TRUE(succeeds(reply));
  });
}

// In pages.
std::size_t address_space() {
  std::size_t size = 0;
  std::ifstream("/proc/self/statm") >> size;
  return size;
}

TEST(PendingCallsTest, NeedNoStacks) {
  constexpr std::size_t kCalls = 100'000;
  TestServer server;
  server.stop();
  const Service service = server.service({.calls = {.timeout = 1h, .wait_for_ready = true}});
  Loop({.stall_warning = 1h}).run([&] {
    const std::size_t before = address_space();
    std::vector<Proxy<Reply>> calls;
    while (calls.size() < kCalls) calls.push_back(service.async(rpc::read, "id"));
    yield();
    EXPECT_EQ(std::ranges::count(calls, true, &Proxy<Reply>::ready), 0);
    // The smallest stack has eight pages.
    EXPECT_LT(address_space(), before + (2 * kCalls));
  });
}

}  // namespace
}  // namespace fanout::test
