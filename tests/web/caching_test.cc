// A shared cache may keep a page that is whole, and never one that shows a fallback.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "fanout/loop/loop.h"
#include "fanout/proxy/task.h"
#include "fanout/web/events.h"
#include "fanout/web/json.h"
#include "fanout/web/page.h"
#include "fanout/web/testing/fetch.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using testing::Fetched;
using ::testing::HasSubstr;
using Lines = std::vector<std::pair<std::string, std::string>>;

const Lines kPublic = {{"Cache-Control", "public, max-age=600"}};
constexpr const char* kDate = "Fri, 01 Jan 2100 00:00:00 GMT";

void write_with_part(Page& page, bool fails) {
  page.html("top ");
  auto part = page.defer({.placeholder = "?", .fallback = "sorry"}, [=](Page& part) {
    sleep(10ms);
    if (fails) throw std::runtime_error("down");
    part.html("reviews");
  });
}

void whole(Page& page) { write_with_part(page, /*fails=*/false); }
void degraded(Page& page) { write_with_part(page, /*fails=*/true); }

class Caching : public ::testing::Test {
 protected:
  static Fetched render(const Lines& headers, const std::function<void(Page&)>& write) {
    Router router;
    router.get("/", [&](const Request&, Page& page) {
      for (const auto& [name, value] : headers) page.add_header(name, value);
      write(page);
    });
    return testing::fetch(router, "/");
  }

  test::LogLines log_;
};

TEST_F(Caching, APageThatInvitesSharedCachesIsSentWholeOrElseWithoutItsInvitation) {
  for (const Lines& headers : std::vector<Lines>{
           kPublic,
           {{"cache-control", "Max-Age=5"}},
           {{"Cache-Control", "max-age=0, s-maxage=5"}},
           {{"Cache-Control", "private"}, {"CDN-Cache-Control", "max-age=5"}},
           {{"Surrogate-Control", "max-age=5"}},
           {{"X-Accel-Expires", "5"}},
           {{"Expires", kDate}},
           {{"Cache-Control", "max-age=0, stale-while-revalidate=600"}},
           {{"Cache-Control", "no-cache"}, {"ETag", "W/\"1\""}},
           {{"Last-Modified", kDate}},
       }) {
    const auto& [name, value] = headers.back();
    SCOPED_TRACE(name);
    const Fetched good = render(headers, whole);
    EXPECT_EQ(good.body(), "top reviews");
    EXPECT_EQ(good.headers.get("Content-Length"), "11");
    EXPECT_EQ(good.headers.get(name), value);

    const Fetched bad = render(headers, degraded);
    EXPECT_EQ(bad.html(), "top sorry");
    EXPECT_NE(bad.headers.get(name), value);
    EXPECT_EQ(bad.headers.get("Cache-Control"), "no-store");
  }
}

TEST_F(Caching, AnyOtherPageStreams) {
  for (const Lines& headers : std::vector<Lines>{
           {},
           {{"Cache-Control", "max-age=600"}, {"Cache-Control", "private"}},
           {{"Cache-Control", "max-age=0, must-revalidate"}},
           {{"Cache-Control", "no-store"}, {"Expires", kDate}},
           {{"Expires", "0"}},
           {{"Cache-Control", "private"}, {"ETag", "W/\"1\""}},
       }) {
    const Fetched page = render(headers, whole);
    EXPECT_EQ(page.chunks.front().time, 0ms) << page.headers.lines();
    EXPECT_EQ(page.headers.get("X-Accel-Buffering"), "no");
  }
  const Fetched events = render(kPublic, [](Page& page) {
    send_event(page, {.data = "a"});
    sleep(1s);
  });
  EXPECT_EQ(events.chunks.front().time, 0ms);
  EXPECT_EQ(events.headers.get("X-Accel-Buffering"), "no");
}

TEST_F(Caching, AHeldPageWithAFallbackLosesItsValidatorsToo) {
  const Fetched page = render({{"ETag", "W/\"1\""}, {"Last-Modified", kDate}, {"X-Id", "7"}},
                              [](Page& page) { page.hold(), degraded(page); });
  EXPECT_EQ(page.headers.get("Cache-Control"), "no-store");
  EXPECT_EQ(page.headers.get("ETag"), "");
  EXPECT_EQ(page.headers.get("Last-Modified"), "");
  EXPECT_EQ(page.headers.get("X-Id"), "7");
}

TEST_F(Caching, ACancelledSectionCountsAsAFallback) {
  const Fetched page = render(kPublic, [](Page& page) {
    page.html("top");
    page.section([](Page&) { sleep(1s); }).cancel();
  });
  EXPECT_EQ(page.headers.get("Cache-Control"), "no-store");
}

TEST_F(Caching, SoDoesAnErrorLineOfStreamedJson) {
  const Fetched lines = render(kPublic, [](Page& page) {
    const auto ads = fanout::async([]() -> int {
      sleep(1ms);
      throw std::runtime_error("down");
    });
    stream_json(page, {{"count", 1}, {"ads", ads}});
  });
  EXPECT_EQ(lines.headers.get("Cache-Control"), "no-store");
  EXPECT_THAT(lines.body(), HasSubstr("error"));
}

TEST_F(Caching, APageTooLargeToHoldStreamsAndIsCutIfItShowsAFallback) {
  const auto large = [](bool fails) {
    return render(kPublic, [=](Page& page) {
      for (int i = 0; i < 2000; ++i) page.unsafe_raw(std::string(1000, ' '));
      write_with_part(page, fails);
    });
  };
  const Fetched good = large(/*fails=*/false);
  EXPECT_TRUE(good.complete);
  EXPECT_EQ(good.chunks.front().time, 0ms);
  EXPECT_EQ(good.headers.get("X-Accel-Buffering"), "");

  const Fetched bad = large(/*fails=*/true);
  EXPECT_FALSE(bad.complete);
  EXPECT_NE(bad.html().find("top sorry"), std::string::npos);
  EXPECT_THAT(log_.lines(), Contains(HasSubstr("shared caches")));
}

}  // namespace
}  // namespace fanout::web
