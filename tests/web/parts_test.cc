#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"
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
    Request request;
    request.add_header("User-Agent", user_agent);
    return render(write, request);
  }

  static Fetched render(const Render& write, const Request& request) {
    Router router;
    router.route(request.method(), "/", [&](const Request&, Page& page) { write(page); });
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

const char* fetch_price() { return sleep(10ms), "$4"; }
const char* fetch_reviews() { return sleep(50ms), "Malty"; }

void product_page(Page& page) {
  page.html("<h1>Assam</h1>");
  auto price = page.section([](Page& part) { part.html("<p>{}</p>", fetch_price()); });
  auto reviews = page.defer({.placeholder = "<p>Loading reviews</p>",
                             .timeout = 2s,
                             .fallback = "<p>Reviews are unavailable.</p>"},
                            [](Page& part) { part.html("<p>{}</p>", fetch_reviews()); });
  page.html("<footer>The Tea Shop</footer>");
}

TEST_F(Parts, WhatFollowsWaitsForASectionButNotForADeferredPart) {
  EXPECT_THAT(
      frames(render(product_page)),
      ElementsAre("0:<h1>Assam</h1>",
                  "10:<h1>Assam</h1><p>$4</p><p>Loading reviews</p><footer>The Tea Shop</footer>",
                  "50:<h1>Assam</h1><p>$4</p><p>Malty</p><footer>The Tea Shop</footer>"));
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
  const Fetched feed = render([](Page& page) {
    page.header("Content-Type", "application/atom+xml");
    three_deferred(page);
  });
  EXPECT_EQ(feed.body(), expected);
}

TEST_F(Parts, AScriptThatFetchesAFragmentGetsItInOrder) {
  const auto body_for = [](std::initializer_list<Header> headers) {
    Request request;
    for (const auto [name, value] : headers) request.add_header(name, value);
    return render(three_deferred, request).body();
  };
  const std::string in_order = "[a&quot;b\\\nc]";
  EXPECT_EQ(body_for({{"HX-Request", "true"}}), in_order);
  EXPECT_EQ(body_for({{"Sec-Fetch-Dest", "empty"}}), in_order);
  EXPECT_EQ(body_for({{"Accept", "*/*"}, {"Referer", "http://site/"}}), in_order);
  for (const char* destination : {"document", "frame", "iframe"}) {
    EXPECT_THAT(body_for({{"Sec-Fetch-Dest", destination}}), HasSubstr("<script>"));
  }
  EXPECT_THAT(body_for({{"Accept", "text/html,*/*"}, {"Referer", "http://site/"}}),
              HasSubstr("<script>"));
  const Fetched cached = render([](Page& page) {
    page.header("Cache-Control", "private, max-age=60");
    three_deferred(page);
  });
  EXPECT_THAT(std::string(cached.headers.lines()), HasSubstr("Vary: HX-Request, Sec-Fetch-Dest"));
}

TEST_F(Parts, PartsOfABodyKeepTheirPlace) {
  const auto json = [](Duration delay, const char* text) {
    return [=](Page& page) { sleep(delay), page.body("application/json", text); };
  };
  const Fetched page = render([&](Page& page) {
    page.body("application/json", "[1,");
    auto section = page.section(json(10ms, "2"));
    auto deferred = page.defer({.placeholder = "?"}, json(20ms, ",3"));
    page.body("application/json", "]");
  });
  EXPECT_EQ(page.body(), "[1,2,3]");
  EXPECT_TRUE(page.complete);

  const Fetched part_first = render([&](Page& page) {
    auto deferred = page.defer({.placeholder = "?"}, json(10ms, "[1"));
    page.body("application/json", "]");
  });
  EXPECT_EQ(part_first.body(), "[1]");
  EXPECT_EQ(part_first.headers.get("Content-Type"), "application/json");

  const Fetched mixed = render([](Page& page) {
    page.body("application/json", "[");
    auto html = page.section([](Page& part) { part.html("<p>"); });
  });
  EXPECT_EQ(mixed.status, 500);
}

// Writes `megabytes`, and counts them in `written` as it goes.
Render writes(int megabytes, int& written) {
  return [megabytes, &written](Page& page) {
    const std::string row(1 << 12, 'x');
    for (int i = 0; i < megabytes; ++i, ++written) {
      for (int j = 0; j < 1 << 8; ++j) page.unsafe_raw(row);
    }
  };
}

TEST_F(Parts, WritersBehindAnUnfinishedSectionPause) {
  int written = 0;
  int written_meanwhile = 0;
  const Fetched page = render([&](Page& page) {
    auto slow = page.section([&](Page& part) {
      sleep(1s);
      written_meanwhile = written;
      writes(3, written)(part);
    });
    auto timed = page.section({.timeout = 2s}, writes(3, written));
    writes(44, written)(page);
  });
  EXPECT_LE(written_meanwhile, 1);
  EXPECT_TRUE(page.complete);
  EXPECT_EQ(page.body().size(), std::size_t{50} << 20);
  for (const auto& chunk : page.chunks) EXPECT_LE(chunk.bytes.size(), std::size_t{2} << 20);
}

TEST_F(Parts, APauseDoesNotFailASectionByItsTimeout) {
  int written = 0;
  const Fetched page = render([&](Page& page) {
    auto slow = page.section(after(1s, "a"));
    auto timed = page.section({.timeout = 10ms}, writes(2, written));
  });
  EXPECT_TRUE(page.complete);
  EXPECT_EQ(written, 2);
}

TEST_F(Parts, PartsBehindAnUnfinishedSectionAreBoundedInNumber) {
  constexpr int kParts = 30'000;
  int started = 0;
  int started_meanwhile = 0;
  const Fetched page = render([&](Page& page) {
    auto slow = page.section([&](Page&) { sleep(1s), started_meanwhile = started; });
    for (; started < kParts; ++started) {
      auto row = page.section({.fallback = "?"}, [](Page& part) { part.html("x"); });
    }
  });
  EXPECT_LT(started_meanwhile, 12'000);
  EXPECT_EQ(page.body(), std::string(kParts, 'x'));
}

TEST_F(Parts, APausedWriterOfAPostGoesOnWhenThePageFails) {
  int written = 0;
  const Fetched page = render(
      [&](Page& page) {
        auto broken = page.section(fails_after(1s));
        writes(3, written)(page);
        EXPECT_LT(now(), current_deadline());
      },
      Request("POST", "/"));
  EXPECT_FALSE(page.complete);
  EXPECT_EQ(written, 3);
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

int count(const std::string& text, std::string_view word) {
  int found = 0;
  for (std::size_t at = 0; (at = text.find(word, at)) != std::string::npos; ++at) ++found;
  return found;
}

// A deferred part that writes `top`, waits for a deferred part inside it, and goes on with `rest`.
Render outer_part(const char* top, const Render& rest) {
  return [=](Page& page) {
    auto outer = page.defer({.placeholder = "?", .fallback = "sorry"}, [&](Page& page) {
      page.unsafe_raw(top);
      page.defer({.placeholder = "!"}, after(10ms, "inner")).wait();
      rest(page);
    });
  };
}

TEST_F(Parts, AnOuterPartThatGoesOnAfterItWasShownSendsOnlyTheRest) {
  const Fetched page = render(outer_part("top(", after(10ms, ")")));
  EXPECT_THAT(frames(page), ElementsAre("0:top(!", "10:top(inner", "20:top(inner)"));
  const std::string body = page.body();
  EXPECT_EQ(count(body.substr(0, body.find("<noscript")), "top("), 1);
  EXPECT_THAT(frames(render(outer_part("(", fails_after(10ms)))),
              ElementsAre("0:(!", "10:(inner", "20:sorry"));
}

TEST_F(Parts, AnOuterPartIsNotShownWithAnElementOpen) {
  const auto close = [](Page& page) { sleep(10ms), page.html("</ul>"); };
  EXPECT_THAT(frames(render(outer_part("<ul title='</ul>'><br>", close))),
              ElementsAre("0:?", "20:<ul title='</ul>'><br>inner</ul>"));
  EXPECT_EQ(frames(render(outer_part("<UL><li>a</ul><br><path/>", after(0ms, "")))).front(),
            "0:<UL><li>a</ul><br><path/>!");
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

// A section with a fallback that writes `top` and ends, while a deferred part inside it goes on.
Render section_around(const char* top, const Render& deferred) {
  return [=](Page& page) {
    TaskGroup parts;
    parts.add(page.section({.timeout = 50ms, .fallback = "sorry"}, [&](Page& section) {
      section.unsafe_raw(top);
      parts.add(section.defer({.placeholder = "?"}, deferred));
    }));
    page.html(".");
  };
}

TEST_F(Parts, ASectionThatWasShownStillGivesWayToItsFallback) {
  EXPECT_THAT(frames(render(section_around("<b>a</b>", after(10ms, "b")))),
              ElementsAre("0:<b>a</b>?.", "10:<b>a</b>b."));
  EXPECT_THAT(frames(render(section_around("<b>a</b>", fails_after(10ms)))),
              ElementsAre("0:<b>a</b>?.", "10:sorry."));
  const Fetched late = render(section_around("a", after(1s, "b")));
  EXPECT_THAT(frames(late), ElementsAre("0:a?.", "50:sorry."));
  EXPECT_TRUE(late.complete);
}

TEST_F(Parts, ASectionThatNoFillCouldReplaceWaitsForWhatCanFailIt) {
  for (const char* top : {"<div>", "</div>", "<!doctype html>", "<body></body>"}) {
    EXPECT_THAT(frames(render(section_around(top, after(10ms, "b")))),
                ElementsAre(std::string("10:") + top + "b."));
    EXPECT_THAT(frames(render(section_around(top, fails_after(10ms)))), ElementsAre("10:sorry."));
  }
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

}  // namespace
}  // namespace fanout::web
