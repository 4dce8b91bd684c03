#include "fanout/proxy/asio.h"

#include <array>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/local/connect_pair.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <stdexcept>
#include <thread>

#include "fanout/loop/scope.h"
#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using BorrowedContext = LoopTest;

class Asio : public LoopTest {
 protected:
  Asio() { asio::local::connect_pair(near_, far_); }

  void send(std::string_view text) { asio::write(far_, asio::buffer(text)); }

  std::string read_four() {
    std::string text(4, '\0');
    asio::async_read(near_, asio::buffer(text), use_wait);
    return text;
  }

  Loop loop_{{.virtual_time = true}};
  asio::local::stream_protocol::socket near_{loop_.io_context()};
  asio::local::stream_protocol::socket far_{loop_.io_context()};
};

TEST_F(Asio, OperationReadsLikeABlockingCallAndThrowsItsError) {
  EXPECT_TRUE(throws("needs a coroutine", [&] { read_four(); }));
  loop_.run([&] {
    later(1, [&] { send("ab"); });
    later(2, [&] { send("cd"); });
    EXPECT_EQ(read_four(), "abcd");
    far_.close();
    EXPECT_THROW(read_four(), boost::system::system_error);
    std::array<char, 1> byte{};
    const auto [error, size] = near_.async_read_some(asio::buffer(byte), asio::as_tuple(use_wait));
    EXPECT_EQ(error, asio::error::eof);
  });
}

TEST_F(Asio, DeadlineAndCancellationStopTheOperationAndLeaveTheSocketUsable) {
  loop_.run([&] {
    EXPECT_TRUE(throws("DEADLINE_EXCEEDED", [&] {
      const Scope scope({.timeout = 5ms});
      read_four();
    }));
    std::array<char, 4> unused{};
    const Task<std::size_t> reading = near_.async_read_some(asio::buffer(unused), use_task);
    reading.cancel();
    EXPECT_TRUE(absl::IsCancelled(reading.status()));
    send("abcd");
    EXPECT_EQ(read_four(), "abcd");
  });
}

TEST_F(Asio, BytesReadBeforeACancellationAreNotLost) {
  loop_.run([&] {
    send("abcd");
    std::array<char, 4> bytes{};
    const auto reading = near_.async_read_some(asio::buffer(bytes), use_task);
    reading.cancel();
    EXPECT_EQ(*reading, 4U);
  });
}

TEST_F(Asio, CancelledCoroutineStartsNoOperation) {
  loop_.run([&] {
    Scope scope;
    scope.cancel();
    EXPECT_THROW(asio::async_write(far_, asio::buffer("x", 1), use_wait), Cancelled);
    EXPECT_EQ(near_.available(), 0U);
  });
}

TEST_F(Asio, BytesThatCameInTimeWinOverAPassedDeadline) {
  Loop real;
  asio::local::stream_protocol::socket socket(real.io_context(), asio::local::stream_protocol(),
                                              near_.release());
  real.run([&] {
    std::array<char, 1> byte{};
    const Promise<void> arrived;
    socket.async_read_some(asio::buffer(byte), [&](auto...) { arrived.set_value(); });
    const auto limited = arrived.proxy().timeout(1ms);
    send("x");
    std::this_thread::sleep_for(5ms);  // Holds the loop past the deadline.
    EXPECT_TRUE(limited.ok());
  });
}

TEST_F(Asio, OperationOfAnotherThreadsContextResumesOnTheLoop) {
  asio::io_context other;
  asio::steady_timer timer(other, 1h);
  Loop().run([&] {
    const auto waiting = timer.async_wait(use_task);
    const std::jthread thread([&] { other.run(); });
    waiting.cancel();
    EXPECT_TRUE(absl::IsCancelled(waiting.status()));
  });
}

asio::awaitable<int> add(Proxy<int> first, Proxy<std::unique_ptr<int>> second) {
  const int one = co_await async_wait(first, asio::use_awaitable);
  const auto two = co_await async_wait(std::move(second), asio::use_awaitable);
  co_await async_wait(first.then([](int /*value*/) {}), asio::use_awaitable);
  co_return one + *two;
}

TEST_F(Asio, AwaitableAndCoroutineWaitForEachOther) {
  loop_.run([&] {
    const auto two = [] { return settled(std::make_unique<int>(2)); };
    EXPECT_EQ(asio::co_spawn(loop_.io_context(), add(settled(1), two()), use_wait), 3);
    EXPECT_TRUE(throws("down", [&] {
      asio::co_spawn(loop_.io_context(), add(failure_in(1, "down"), two()), use_wait);
    }));
  });
}

TEST_F(Asio, CancellationReachesThroughAnAwaitableToARead) {
  loop_.run([&] {
    EndlessRead read;
    const auto task = asio::co_spawn(loop_.io_context(), add(read.start(), {}), use_task);
    sleep(1ms);
    task.cancel();
    EXPECT_TRUE(absl::IsCancelled(task.status()));
    EXPECT_TRUE(read.stopped());
  });
}

TEST_F(Asio, ContextWithNoLoopIsKeptRunningUntilTheProxySettles) {
  asio::io_context io;
  int sum = 0;
  asio::co_spawn(io, add(value_in(1, 1), settled(std::make_unique<int>(2))),
                 [&](const std::exception_ptr& /*error*/, int value) { sum = value; });
  io.run();
  EXPECT_EQ(sum, 3);
}

TEST_F(BorrowedContext, ItsRunDrivesTheLoopAndReturnsWhenThatIsIdle) {
  asio::io_context io;
  Loop loop(io);
  EXPECT_TRUE(throws("already has a Loop", [&] { Loop second(io); }));
  int result = 0;
  asio::post(io, [&] {
    const auto pending = value_in(1, 7).timeout(1h);
    EXPECT_TRUE(throws("plain handler", [&] { *pending; }));
    pending.on_settled([&](const Proxy<int>& value) { result = *value; });
  });
  io.run();
  EXPECT_EQ(result, 7);
  EXPECT_EQ(loop.run([] { return *value_in(1, 8); }), 8);
}

TEST_F(BorrowedContext, OutlivesItsLoop) {
  asio::io_context io;
  std::string log;
  {
    Loop loop(io);
    loop.spawn([&] { log += thrown_by([] { sleep(1h); }); });
    io.poll();
  }
  asio::post(io, [&] { log += ", and on"; });
  io.run();
  EXPECT_EQ(log, "Cancelled, and on");
}

TEST_F(BorrowedContext, ExceptionFromAHandlerLeavesRunOnlyAfterItsCoroutineHasUnwound) {
  asio::io_context io;
  Loop loop(io);
  std::string outcome;
  EXPECT_TRUE(throws("handler", [&] {
    loop.run([&] {
      asio::post(io, [] { throw std::runtime_error("handler"); });
      outcome = thrown_by([] { sleep(1h); });
    });
  }));
  EXPECT_EQ(outcome, "Cancelled");
}

}  // namespace
}  // namespace fanout::test
