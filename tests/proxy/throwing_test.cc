// Each place where the loop calls a user's code, with code that throws. Only its own work fails.

#include <boost/asio/post.hpp>
#include <coroutine>
#include <memory>
#include <stdexcept>
#include <string>

#include "fanout/loop/offload.h"
#include "fanout/loop/queue.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/actor.h"
#include "fanout/proxy/asio.h"
#include "fanout/proxy/combinators.h"
#include "fanout/proxy/map.h"
#include "fanout/proxy/trace_scope.h"
#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;

[[noreturn]] int boom() { throw std::runtime_error("boom"); }

// Its next copy or move throws if `*armed` is set.
struct Brittle {
  Brittle() = default;
  Brittle(const Brittle& other) : armed(other.armed) {
    if (std::exchange(*armed, false)) boom();
  }
  Brittle& operator=(const Brittle&) = delete;

  int operator()(int value) const { return value; }

  const std::shared_ptr<bool> armed = std::make_shared<bool>();
};

class Throwing : public LoopTest {
 protected:
  // Runs `body` while another task of the loop waits, which must come to no harm.
  void run_beside_another(const std::function<void()>& body) {
    run([&] {
      const auto other = async([] { return *value_in(1000, 7); });
      body();
      EXPECT_EQ(*other, 7);
    });
  }

  void expect_logged() { EXPECT_TRUE(contains(take_diagnostic().message, "boom")); }
};

template <class T>
::testing::AssertionResult blew_up(const Proxy<T>& proxy) {
  return contains(std::string(proxy.status().message()), "boom");
}

TEST_F(Throwing, FunctionThatMakesAProxyFailsThatProxy) {
  run_beside_another([] {
    const auto source = value_in(1, 1);
    const auto thrower = [](const auto& /*argument*/) { return boom(); };
    const auto sibling = source.then([](int value) { return value; });
    EXPECT_TRUE(blew_up(source.then(thrower)));
    EXPECT_EQ(*sibling, 1);
    EXPECT_TRUE(blew_up(failure_in(1, "down").or_else(thrower)));
    EXPECT_TRUE(blew_up(async(boom)));
    EXPECT_TRUE(blew_up(async([] { return offload(boom); })));
    EXPECT_TRUE(blew_up(map(std::vector{1}, thrower, 1)));
    const Actor<int> actor(3);
    EXPECT_TRUE(blew_up(actor.async(thrower)));
    EXPECT_EQ(*actor.async([](int value) { return value; }), 3);
    // NOLINTNEXTLINE(hicpp-exception-baseclass)
    EXPECT_TRUE(absl::IsUnknown(value_in(1, 1).then([](int value) { throw value; }).status()));
  });
}

TEST_F(Throwing, FunctionThatNobodyWaitsForIsLogged) {
  run_beside_another([&] {
    spawn(boom);
    sleep(1ms);
    expect_logged();
    value_in(1, 1).on_settled([](const Proxy<int>& /*settled*/) { boom(); });
    sleep(2ms);
    expect_logged();
  });
}

TEST_F(Throwing, CopyOrMoveOfAValueOrFunctionFailsOnlyWhatNeededIt) {
  run_beside_another([] {
    const Brittle value;
    const Promise<void> gate;
    auto shared = settled(value);
    const auto late = gate.proxy().then([&] { return shared; });
    const auto copied = all(late, shared);
    gate.set_value();
    *value.armed = true;
    EXPECT_TRUE(blew_up(copied));
    EXPECT_TRUE(late.ok());

    const auto moved = value_in(1, 1).then(value);
    *value.armed = true;
    EXPECT_TRUE(blew_up(moved));
  });
}

TEST_F(Throwing, MoveOfAQueuesItemLeavesThoseWhoWaitWaiting) {
  run_beside_another([] {
    Queue<Brittle> queue(0);
    Brittle item;
    const auto popper = async([&] { return queue.pop().has_value(); });
    *item.armed = true;
    EXPECT_TRUE(throws("boom", [&] { queue.push(std::move(item)); }));
    yield();
    EXPECT_TRUE(queue.try_push(item));
    EXPECT_TRUE(*popper);

    const auto pusher = async([&] { queue.push(item); });
    *item.armed = true;
    EXPECT_TRUE(throws("boom", [&] { queue.pop(); }));
    yield();
    EXPECT_TRUE(queue.try_pop());
    EXPECT_TRUE(pusher.ok());
  });
}

TEST_F(Throwing, LogHookLosesNoDiagnostic) {
  set_log_hook([](const Diagnostic& /*diagnostic*/) { boom(); });
  ::testing::internal::CaptureStderr();
  run_beside_another([] { (void)failed<int>(absl::InternalError("unread")); });
  const std::string printed = ::testing::internal::GetCapturedStderr();
  EXPECT_TRUE(contains(printed, "unread"));
  EXPECT_TRUE(contains(printed, "the log hook threw: boom"));
}

TEST_F(Throwing, TraceObserverIsLoggedAndStillGetsItsTrace) {
  struct Observer : TraceObserver {
    void trace_ended(const std::shared_ptr<const Trace>& /*trace*/) override { ++traces; }
    bool exports_spans() const override { return boom() != 0; }
    int traces = 0;
  };
  const auto observer = std::make_shared<Observer>();
  run_beside_another([&] { const TraceScope trace({.observers = {observer}}); });
  expect_logged();
  EXPECT_EQ(observer->traces, 1);
}

TEST_F(Throwing, AsioHandlerOnALoopsOwnContextIsLogged) {
  run_beside_another([&] {
    asio::post(current_io_context(), boom);
    sleep(1ms);
    expect_logged();
  });
}

TEST_F(Throwing, AsioHandlerOnTheSharedLoopIsLogged) {
  const Promise<void> survived;
  spawn([&] {
    asio::post(current_io_context(), boom);
    asio::post(current_io_context(), [&] { survived.set_value(); });
  });
  survived.proxy().wait();
  expect_logged();
}

TEST_F(Throwing, CompletionHandlerWithNoExecutorIsLogged) {
  const auto logged = std::make_shared<Promise<std::string>>();
  set_log_hook([logged](const Diagnostic& diagnostic) { logged->set_value(diagnostic.message); });
  async_wait(settled(1), [](const std::exception_ptr& /*error*/, int /*value*/) { boom(); });
  EXPECT_TRUE(contains(*logged->proxy(), "boom"));
}

TEST_F(Throwing, CancellationHandlerOfAnAsioOperationIsLogged) {
  const auto initiate = [](auto handler) {
    asio::get_associated_cancellation_slot(handler).assign([](asio::cancellation_type) { boom(); });
    later(5, [kept = std::make_shared<decltype(handler)>(std::move(handler))] { (*kept)(3); });
  };
  run_beside_another([&] {
    const Scope scope({.timeout = 1ms});
    EXPECT_EQ((asio::async_initiate<const UseWait&, void(int)>(initiate, use_wait)), 3);
  });
  expect_logged();
}

// A coroutine that lets its exception out to whoever resumed it.
struct Leaky {
  struct promise_type {
    Leaky get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_always final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { throw; }
  };

  std::coroutine_handle<> handle;
};

Leaky await(Proxy<int> proxy) { co_await proxy; }

TEST_F(Throwing, CoroutineThatIsResumedByALoopsEndIsLogged) {
  const Promise<int> never;
  Leaky coroutine;
  run([&] { coroutine = await(never.proxy()); });
  EXPECT_TRUE(contains(take_diagnostic().message, "CANCELLED"));
  coroutine.handle.destroy();
}

}  // namespace
}  // namespace fanout::test
