// Scopes, Locals and traces beside code that fanout does not schedule: co_await and Asio handlers.

#include <absl/base/config.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/context/fiber.hpp>
#include <coroutine>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "fanout/loop/local.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/asio.h"
#include "fanout/proxy/trace_scope.h"
#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;
using Strings = std::vector<std::string>;

Local<std::string> user("-");

// What a call that was started here would take along.
std::string context_here() {
  return current_metadata().get("user").value_or("-") + ' ' + *user +
         (current_deadline() == kNever ? "" : " deadline");
}

ScopeOptions options_for(const std::string& name) {
  return {.timeout = 1h, .metadata = {{"user", name}}};
}

// Who runs the io_context.
enum class Host : std::uint8_t { kBorrowedByLoop, kLoopRun, kNoLoop };

class AsioCode : public LoopTest, public ::testing::WithParamInterface<Host> {
 protected:
  // Runs `request` for two users at once, and returns what each gave or threw.
  Strings serve_two(const std::function<asio::awaitable<std::string>(std::string)>& request) {
    asio::io_context io;
    std::optional<Loop> loop;
    if (GetParam() != Host::kNoLoop) loop.emplace(io);
    Strings outcomes(2);
    const Promise<void> done;
    int left = 2;
    for (const int i : {0, 1}) {
      asio::co_spawn(io, request(i == 0 ? "ann" : "bob"),
                     [&, i](const std::exception_ptr& error, const std::string& value) {
                       outcomes[i] = error ? thrown_by([&] { rethrow_exception(error); }) : value;
                       EXPECT_EQ(context_here(), "- -");
                       if (--left == 0) done.set_value();
                     });
    }
    if (GetParam() == Host::kLoopRun) {
      loop->run([&] { done.proxy().wait(); });
    } else {
      io.run();
    }
    EXPECT_EQ(context_here(), "- -");
    return outcomes;
  }

  void expect_refusals(const std::function<asio::awaitable<std::string>(std::string)>& request) {
    for (const auto& outcome : serve_two(request)) EXPECT_TRUE(contains(outcome, "with_scope"));
  }
};

INSTANTIATE_TEST_SUITE_P(Hosts, AsioCode,
                         ::testing::Values(Host::kBorrowedByLoop, Host::kLoopRun, Host::kNoLoop));

asio::awaitable<std::string> context_after_a_turn() {
  co_await asio::post(co_await asio::this_coro::executor, asio::use_awaitable);
  co_return context_here();
}

TEST_P(AsioCode, ScopeAcrossCoAwaitIsRefused) {
  expect_refusals([](std::string name) -> asio::awaitable<std::string> {
    const Scope scope(options_for(name));
    co_return co_await context_after_a_turn();
  });
}

TEST_P(AsioCode, TraceScopeAcrossCoAwaitIsRefused) {
  expect_refusals([](std::string /*name*/) -> asio::awaitable<std::string> {
    const TraceScope trace;
    co_return co_await context_after_a_turn();
  });
}

TEST_P(AsioCode, LocalIsRefused) {
  expect_refusals([](std::string name) -> asio::awaitable<std::string> {
    user = name;
    co_return co_await context_after_a_turn();
  });
}

TEST_P(AsioCode, WithScopeGivesEachRequestItsOwn) {
  const Strings outcomes = serve_two([](std::string name) -> asio::awaitable<std::string> {
    const Promise<void> reply;
    const auto seen = with_scope(options_for(name), [&] {
      user = name;
      return reply.proxy().then(context_here);
    });
    const std::string between = co_await context_after_a_turn();
    EXPECT_EQ(between, "- -");
    reply.set_value();
    co_return co_await async_wait(seen, asio::use_awaitable);
  });
  EXPECT_EQ(outcomes, (Strings{"ann ann deadline", "bob bob deadline"}));
}

std::string context_in_a_scope(const std::string& name) {
  const Scope scope(options_for(name));
  return context_here();
}

TEST_P(AsioCode, ScopeThatEndsWithinItsHandlerWorks) {
  const Strings outcomes = serve_two(
      [](std::string name) -> asio::awaitable<std::string> { co_return context_in_a_scope(name); });
  EXPECT_EQ(outcomes, (Strings{"ann - deadline", "bob - deadline"}));
}

// clang would inline the function, and then move its variables into the frame of this coroutine.
TEST_P(AsioCode, ScopeInAFunctionThatALoopCallsWorks) {
  const Strings outcomes = serve_two([](std::string name) -> asio::awaitable<std::string> {
    const auto handle = [&] {
      const Scope scope;
      return with_scope(options_for(name), context_here);
    };
    std::string seen;
    while (seen.size() < 20) {
      seen += handle();
      seen += co_await context_after_a_turn();
    }
    co_return seen.substr(0, 17);
  });
  EXPECT_EQ(outcomes, (Strings{"ann - deadline- -", "bob - deadline- -"}));
}

// A coroutine that starts at once, and that nobody waits for.
struct Eager {
  struct promise_type {
    static Eager get_return_object() { return {}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { std::terminate(); }
  };
};

Eager hold_a_scope(Proxy<int> reply, std::string* outcome) {
  try {
    const Scope scope(options_for("ann"));
    co_await reply;
  } catch (const std::logic_error& error) {
    *outcome = error.what();
  }
}

Eager note_context_after(Proxy<int> reply, Strings* seen) {
  co_await reply;
  seen->push_back(context_here());
}

using ForeignContext = LoopTest;

TEST_F(ForeignContext, ScopeInAnyCoAwaitFrameIsRefusedWhereverItStarts) {
  const auto start = [] {
    std::string outcome;
    hold_a_scope(value_in(0, 1), &outcome);
    EXPECT_TRUE(contains(outcome, "with_scope"));
    EXPECT_EQ(context_here(), "- -");
  };
  run(start);
  std::jthread(start).join();
}

TEST_F(ForeignContext, CoAwaitOfAProxyKeepsTheScopeAndLocalsThatItStartedWith) {
  run([] {
    Strings seen;
    for (const std::string name : {"ann", "bob"}) {
      with_scope(options_for(name), [&] {
        user = name;
        note_context_after(value_in(1, 1), &seen);
      });
    }
    EXPECT_EQ(context_here(), "- -");
    sleep(2ms);
    EXPECT_EQ(seen, (Strings{"ann ann deadline", "bob bob deadline"}));
  });
}

TEST_F(ForeignContext, ScopeOnTheHeapIsRefused) {
  EXPECT_TRUE(throws("on the stack", [] { (void)std::make_unique<Scope>(); }));
}

// The sanitizers cannot follow a switch of stacks that they are not told of.
#if !defined(ABSL_HAVE_ADDRESS_SANITIZER) && !defined(ABSL_HAVE_THREAD_SANITIZER)
TEST_F(ForeignContext, WithScopeOnAnotherLibrarysStackIsRefused) {
  std::string outcome;
  boost::context::fiber other([&](boost::context::fiber&& caller) {
    outcome = thrown_by(
        [&] { with_scope(options_for("ann"), [&] { caller = std::move(caller).resume(); }); });
    return std::move(caller);
  });
  other = std::move(other).resume();
  EXPECT_EQ(context_here(), "- -");
  EXPECT_TRUE(contains(outcome, "fanout::spawn"));
  if (other) std::move(other).resume();
}
#endif

TEST_F(ForeignContext, ThenFunctionOnACoroutinesStackHasAContextOfItsOwn) {
  run([] {
    const auto seen = settled(0).then([](int /*value*/) {
      user = "ann";
      return context_in_a_scope("ann");
    });
    EXPECT_EQ(*seen, "ann ann deadline");
    EXPECT_EQ(context_here(), "- -");
  });
}

TEST_F(ForeignContext, WithScopeLastsAcrossAWaitAndEndsWithAnException) {
  run([] {
    EXPECT_TRUE(throws("DEADLINE_EXCEEDED", [] {
      with_scope(options_for("ann"), [] {
        user = "ann";
        sleep(1min);
        EXPECT_EQ(context_here(), "ann ann deadline");
        sleep(1h);
      });
    }));
    EXPECT_EQ(context_here(), "- -");
  });
}

}  // namespace
}  // namespace fanout::test
