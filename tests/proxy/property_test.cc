// Random trees of tasks, promises, timeouts, cancellations and drops, some across threads.
// --gtest_random_seed=N tries other trees.

#include <deque>
#include <memory>
#include <random>
#include <stdexcept>
#include <thread>

#include "fanout/loop/offload.h"
#include "fanout/loop/queue.h"
#include "fanout/loop/scope.h"
#include "fanout/loop/semaphore.h"
#include "fanout/proxy/actor.h"
#include "fanout/proxy/combinators.h"
#include "fanout/proxy/task_group.h"
#include "tests/proxy/fixture.h"

namespace fanout::test {
namespace {

using Token = std::shared_ptr<const void>;
using Chore = std::function<void()>;

// What one tree shares. Every value and function holds a token, so a leak leaves one behind.
class World {
 public:
  explicit World(Queue<Chore>& other_thread) : other_thread_(other_thread) {}

  void elsewhere(Chore chore) { ASSERT_TRUE(other_thread_.try_push(std::move(chore))); }

  // Counts how often `proxy` settles, and keeps it to see that its result never changes.
  void observe(const Proxy<Token>& proxy) {
    Observed& entry = observed_.emplace_back(proxy);
    proxy.on_settled([&entry](const Proxy<Token>& result) {
      ++entry.times;
      entry.status = result.status();
    });
  }

  // Once the loop has gone. Only if that cut it short may a callback have been dropped.
  void check_and_forget(bool cut_short) {
    for (const Observed& entry : std::exchange(observed_, {})) {
      ASSERT_TRUE(entry.proxy.ready());
      if (cut_short && entry.times == 0) continue;
      EXPECT_EQ(entry.times, 1);
      EXPECT_EQ(entry.proxy.status(), entry.status);
    }
  }

  void wait_for_observed() {
    for (const Observed& entry : observed_) (void)entry.proxy.ok();
    yield();
  }

  const Token token = std::make_shared<int>();
  Semaphore slots{2};

 private:
  struct Observed {
    explicit Observed(Proxy<Token> watched) : proxy(std::move(watched)) {}

    Proxy<Token> proxy;
    int times = 0;
    absl::Status status;
  };

  Queue<Chore>& other_thread_;
  std::deque<Observed> observed_;
};

// One coroutine of the tree. Its choices depend on its seed alone.
class Node {
 public:
  Node(World& world, unsigned seed, int depth) : world_(&world), random_(seed), depth_(depth) {}

  Token operator()() {
    std::vector<Task<Token>> tasks;
    TaskGroup group;
    Scope scope({.timeout = pick(3) == 0 ? delay() : Duration::max(), .shield = pick(8) == 0});
    for (int steps = 2 + pick(6); steps > 0; --steps) {
      Proxy<Token> proxy = depth_ > 0 && pick(2) == 0 ? start_child(tasks, group) : leaf();
      while (pick(2) == 0) proxy = wrap(std::move(proxy));
      if (pick(2) == 0) world_->observe(proxy);
      dispose_of(std::move(proxy));
      if (pick(30) == 0) scope.cancel();
      if (pick(30) == 0) throw std::runtime_error("thrown");
    }
    if (pick(2) == 0) group.wait();
    return token_;
  }

 private:
  int pick(int choices) { return static_cast<int>(random_() % choices); }
  Duration delay() { return std::chrono::milliseconds(pick(5)); }

  Proxy<Token> start_child(std::vector<Task<Token>>& tasks, TaskGroup& group) {
    Node child(*world_, random_(), depth_ - 1);
    switch (pick(5)) {
      case 0:
        return Actor<Node>(child).async(&Node::operator());
      case 1:
      case 2:
        return group.async(child);
      default:
        return tasks.emplace_back(async(child));
    }
  }

  Proxy<Token> leaf() {
    const auto promise = std::make_shared<Promise<Token>>();
    const Chore settle = [promise, token = token_, how = pick(5)] {
      if (how == 0) promise->set_error(absl::UnavailableError("failed"));
      if (how > 1) promise->set_value(token);
    };
    if (pick(3) == 0) {
      world_->elsewhere(settle);
    } else {
      later(pick(5), settle);
    }
    return promise->proxy();
  }

  Proxy<Token> wrap(Proxy<Token> proxy) {
    switch (pick(6)) {
      case 0:
        return proxy.timeout(delay());
      case 1:
        return proxy.then([next = leaf()](const Token& /*value*/) { return next; });
      case 2:
        return proxy.or_else([token = token_](const absl::Status& /*why*/) { return token; });
      case 3:
        return any(std::move(proxy), leaf());
      case 4:
        return all(std::move(proxy), leaf()).then([](auto both) { return std::get<0>(both); });
      default:
        return quorum(2, proxy, leaf(), leaf()).then([](auto two) { return two[1]; });
    }
  }

  void dispose_of(Proxy<Token> proxy) {
    switch (pick(10)) {
      case 0:
        return proxy.cancel();
      case 1:
        return world_->elsewhere([proxy] { proxy.cancel(); });
      case 2:
        return world_->elsewhere([proxy] {});
      case 3:
        return world_->elsewhere([proxy] { (void)proxy.timeout(Duration::zero()).ok(); });
      case 4:
        return offload([&] { proxy.cancel(); });
      case 5: {
        const auto permit = world_->slots.acquire();
        return sleep(delay());
      }
      case 6:
        EXPECT_TRUE(*std::move(proxy) == token_);
        return;
      case 7:
        (void)proxy.ok();
        return;
      default:
        return;
    }
  }

  World* world_;
  Token token_ = world_->token;
  std::minstd_rand random_;
  int depth_;
};

// Runs one tree: to its end, or until its loop is destroyed under it.
void grow_tree(World& world, unsigned seed, bool cut_short) {
  Loop loop({.virtual_time = true});
  loop.spawn([root = Node(world, seed, 3)] { (void)async(root).ok(); });
  if (cut_short) return loop.run([&] { sleep(std::chrono::milliseconds(seed % 5)); });
  loop.run();
  loop.run([&] { world.wait_for_observed(); });
}

TEST(Property, EachProxySettlesOnceEachDestructorRunsAndNothingHangs) {
  set_log_hook([](const Diagnostic& diagnostic) {
    const bool expected = diagnostic.kind == Diagnostic::Kind::kUnreadFailure ||
                          diagnostic.kind == Diagnostic::Kind::kStalledLoop;
    EXPECT_TRUE(expected) << diagnostic.message;
  });
  constexpr unsigned kTrees = 200;
  const unsigned first = GTEST_FLAG_GET(random_seed) * kTrees;
  for (unsigned seed = first; seed < first + kTrees && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Queue<Chore> chores(1'000'000);
    std::jthread other([&] {
      while (const auto chore = chores.pop()) (*chore)();
    });
    World world(chores);
    const bool cut_short = seed % 4 == 0;
    grow_tree(world, std::mt19937(seed)(), cut_short);
    chores.close();
    other.join();
    world.check_and_forget(cut_short);
    // The other thread's timeouts ran on the shared loop, which may still be letting go of them.
    *settled(0).then([](int /*value*/) {});
    EXPECT_EQ(world.token.use_count(), 1);
    const auto one = world.slots.try_acquire();
    EXPECT_TRUE(one && world.slots.try_acquire());
  }
  set_log_hook({});
}

}  // namespace
}  // namespace fanout::test
