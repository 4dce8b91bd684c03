#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "fanout/loop/loop.h"
#include "fanout/proxy/task_group.h"
#include "fanout/web/page.h"
#include "fanout/web/testing/fetch.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using testing::Fetched;
using ::testing::HasSubstr;
using ::testing::Not;
using Render = std::function<void(Page&)>;

Render after(Duration delay, const char* text) {
  return [=](Page& page) {
    sleep(delay);
    page.html("{}", text);
  };
}

Render fails_after(Duration delay) {
  return [=](Page& page) {
    page.html("half");
    sleep(delay);
    throw std::runtime_error("broken");
  };
}

// What the reader sees each time that it changes, as "MILLISECONDS:HTML".
std::vector<std::string> frames(const Fetched& whole) {
  std::vector<std::string> seen;
  Fetched so_far;
  for (const auto& chunk : whole.chunks) {
    so_far.chunks.push_back(chunk);
    seen.push_back(std::to_string(chunk.time / 1ms) + ':' + so_far.html());
  }
  return seen;
}

class Parts : public ::testing::Test {
 protected:
  static Fetched render(const Render& write, const char* user_agent = "Mozilla/5.0") {
    Router router;
    router.get("/", [&](const Request&, Page& page) { write(page); });
    Request request;
    request.add_header("User-Agent", user_agent);
    return testing::fetch(router, request);
  }

  test::LogLines log_;
};

TEST_F(Parts, SectionsRenderAtOnceAndKeepTheirOrder) {
  const Fetched page = render([](Page& page) {
    page.html("[");
    auto a = page.section(after(20ms, "a"));
    auto b = page.section(after(10ms, "b"));
    auto c = page.section(after(30ms, "c"));
    page.html("]");
  });
  EXPECT_THAT(frames(page), ElementsAre("0:[", "20:[ab", "30:[abc]"));
  EXPECT_EQ(page.body(), "[abc]");
}

void three_deferred(Page& page) {
  page.html("[");
  auto a = page.defer({.placeholder = "?"}, after(30ms, "a"));
  auto b = page.defer({.placeholder = "?"}, after(10ms, "\"b\\\n"));
  auto c = page.defer(after(20ms, "c"));
  page.html("]");
}

TEST_F(Parts, DeferredPartsArriveInOrderOfCompletion) {
  EXPECT_THAT(
      frames(render(three_deferred)),
      ElementsAre("0:[??]", "10:[?&quot;b\\\n]", "20:[?&quot;b\\\nc]", "30:[a&quot;b\\\nc]"));
}

TEST_F(Parts, CrawlersAndChosenRequestsGetThePageInOrderWithNoScript) {
  const std::string expected = "[a&quot;b\\\nc]";
  EXPECT_EQ(render(three_deferred, "Mozilla/5.0 (compatible; Googlebot/2.1)").body(), expected);
  EXPECT_EQ(render([](Page& page) { page.in_order(), three_deferred(page); }).body(), expected);
  EXPECT_EQ(render([](Page& page) { page.hold(), three_deferred(page); }).body(), expected);
  const Fetched strict = render([](Page& page) {
    page.header("Content-Security-Policy", "default-src 'self'");
    three_deferred(page);
  });
  EXPECT_EQ(strict.body(), expected);
}

TEST_F(Parts, APartThatIsReadyInTimeNeedsNoScript) {
  const Fetched page = render([](Page& page) {
    auto slow = page.section(after(20ms, "a"));
    auto quick = page.defer({.placeholder = "?"}, after(10ms, "b"));
  });
  EXPECT_EQ(page.body(), "ab");
}

TEST_F(Parts, AFailureOrTimeoutShowsTheFallbackAndNoneOfThePartsOwnOutput) {
  const Fetched page = render([](Page& page) {
    auto a = page.defer({.placeholder = "?", .fallback = "A"}, fails_after(10ms));
    auto b = page.defer({.timeout = 20ms, .fallback = "B"}, after(1h, "late"));
    auto c = page.section({.fallback = "C"}, fails_after(30ms));
    auto d = page.section({.timeout = 5ms, .fallback = ""}, fails_after(1h));
    page.html(".");
  });
  EXPECT_THAT(frames(page), ElementsAre("0:?", "10:A", "20:AB", "30:ABC."));
  EXPECT_THAT(page.body(), Not(HasSubstr("half")));
  EXPECT_TRUE(page.complete);
  EXPECT_THAT(log_.lines(), ::testing::SizeIs(4));
}

TEST_F(Parts, WithNoFallbackThePageFailsAndItsOtherPartsStop) {
  Duration lasted{};
  const Fetched cut = render([&](Page& page) {
    const TimePoint start = now();
    {
      auto slow = page.defer(after(20s, "slow"));
      auto broken = page.defer(fails_after(10ms));
    }
    lasted = now() - start;
  });
  EXPECT_FALSE(cut.complete);
  EXPECT_EQ(lasted, 10ms);
  EXPECT_THAT(log_.lines(), ElementsAre(HasSubstr("after its first byte: broken")));

  const Fetched early = render([](Page& page) {
    page.html("top");
    auto broken = page.section([](Page&) { throw std::runtime_error("at once"); });
  });
  EXPECT_EQ(early.status, 500);
}

TEST_F(Parts, AHandlerThatThrowsAtOnceIsStillA5xxThoughItHasParts) {
  const Fetched page = render([](Page& page) {
    page.html("top");
    auto part = page.defer({.fallback = "x"}, after(1s, "a"));
    throw std::runtime_error("handler");
  });
  EXPECT_EQ(page.status, 500);
}

TEST_F(Parts, AnOuterPartIsShownWhileThePartsInsideItAreStillOut) {
  const Fetched page = render([](Page& page) {
    auto outer = page.defer({.placeholder = "?"}, [](Page& page) {
      page.html("(");
      auto inner = page.defer({.placeholder = "!"}, after(30ms, "inner"));
      auto section = page.section([](Page& page) {
        TaskGroup rows;
        rows.add(page.defer({.placeholder = "_"}, after(20ms, "row")));
      });
      sleep(10ms);
      page.html(")");
    });
  });
  EXPECT_THAT(frames(page), ElementsAre("0:?", "10:(!_)", "20:(!row)", "30:(innerrow)"));
}

TEST_F(Parts, AnOuterPartThatGoesOnAfterItWasShownIsSentAgain) {
  const auto outer_then = [](const Render& rest) {
    return frames(render([&](Page& page) {
      auto outer = page.defer({.fallback = "sorry"}, [&](Page& page) {
        page.html("(");
        page.defer({.placeholder = "!"}, after(10ms, "inner")).wait();
        rest(page);
      });
    }));
  };
  EXPECT_THAT(outer_then(after(10ms, ")")), ElementsAre("0:(!", "10:(inner", "20:(inner)"));
  EXPECT_THAT(outer_then(fails_after(10ms)), ElementsAre("0:(!", "10:(inner", "20:sorry"));
}

TEST_F(Parts, AFailureGoesToTheNearestFallbackAround) {
  const Fetched page = render([](Page& page) {
    auto outer = page.section({.fallback = "sorry"}, [](Page& page) {
      auto fine = page.defer(after(20ms, "fine"));
      auto broken = page.defer(fails_after(10ms));
    });
    page.html(".");
  });
  EXPECT_EQ(page.body(), "sorry.");
}

TEST_F(Parts, ACancelledPartShowsItsFallbackOrNothing) {
  const Fetched page = render([](Page& page) {
    auto a = page.defer({.placeholder = "?", .fallback = "A"}, after(1s, "a"));
    auto b = page.defer({.placeholder = "?"}, fails_after(1s));
    sleep(5ms);
    a.cancel();
    b.cancel();
  });
  EXPECT_THAT(frames(page), ElementsAre("0:??", "5:A"));
  EXPECT_TRUE(page.complete);
}

TEST_F(Parts, ThePageWaitsForAPartWhoseTaskOutlivesTheHandler) {
  Task<void> kept;
  EXPECT_EQ(render([&](Page& page) { kept = page.defer(after(10ms, "late")); }).html(), "late");
}

// Writes a random tree of parts. The seed alone decides what each part writes and whether it fails.
void write_tree(Page& page, unsigned seed, int depth) {
  std::minstd_rand random(seed);
  TaskGroup parts;
  for (int i = 0; i < 3; ++i) {
    if (random() % 2 == 0) sleep(1ms * (random() % 10));
    page.html("<i>{}</i>", random() % 1000);
    if (depth == 0) continue;
    const bool fails = random() % 5 == 0;
    const PartOptions options = {.placeholder = "?", .fallback = "!"};
    const auto inner = [=, inner_seed = random()](Page& part) {
      write_tree(part, inner_seed, depth - 1);
      if (fails) throw std::runtime_error("planned");
    };
    const auto kind = random() % 4;
    if (kind == 0) parts.add(fails ? page.section(options, inner) : page.section(inner));
    if (kind == 1) parts.add(page.section(options, inner));
    if (kind >= 2) parts.add(page.defer(options, inner));
  }
}

TEST_F(Parts, AnyTreeOfPartsEndsAsItWouldInOrder) {
  for (unsigned seed = 1; seed <= 100; ++seed) {
    const auto tree = [&](Page& page) { write_tree(page, seed * 7919, 3); };
    const Fetched streamed = render(tree);
    ASSERT_TRUE(streamed.complete) << seed;
    ASSERT_EQ(streamed.html(), render(tree, "bot").body()) << seed;
  }
}

}  // namespace
}  // namespace fanout::web
