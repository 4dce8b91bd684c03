#include "fanout/web/page.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/promise.h"
#include "fanout/web/events.h"
#include "fanout/web/testing/fetch.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using testing::fetch;
using testing::Fetched;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class Pages : public ::testing::Test {
 protected:
  Fetched render(const std::function<void(Page&)>& write, Request request = Request()) {
    Router router;
    router.get("/", [&](const Request&, Page& page) { write(page); });
    Fetched fetched = fetch(router, std::move(request));
    failures_ += router.stats().failures;
    return fetched;
  }

  test::LogLines log_;
  std::uint64_t failures_ = 0;
};

Request accepting_gzip() {
  Request request;
  request.add_header("Accept-Encoding", "gzip, deflate, br, zstd");
  return request;
}

TEST_F(Pages, WhatIsWrittenLeavesWhenTheHandlerSuspends) {
  const Fetched page = render([](Page& page) {
    auto slow = async([] { return sleep(30ms), 7; });
    page.html("<h1>a</h1>");
    page.html("<p>b</p>");
    page.html("<p>{}</p>", slow);
  });
  ASSERT_EQ(page.chunks.size(), 2);
  EXPECT_EQ(page.chunks[0].bytes, "<h1>a</h1><p>b</p>");
  EXPECT_EQ(page.chunks[0].time, 0ms);
  EXPECT_EQ(page.chunks[1].bytes, "<p>7</p>");
  EXPECT_EQ(page.chunks[1].time, 30ms);
  EXPECT_EQ(page.headers.get("Content-Type"), "text/html; charset=utf-8");
  EXPECT_EQ(page.headers.get("Content-Length"), "");
}

TEST_F(Pages, APageThatDoesNotSuspendAfterWritingOrIsHeldIsWhole) {
  EXPECT_EQ(render([](Page& page) { sleep(1ms), page.html("abc"); }).headers.get("Content-Length"),
            "3");
  const Fetched held = render([](Page& page) {
    page.hold();
    page.html("a");
    sleep(1ms);
    page.unsafe_raw("<br>");
  });
  EXPECT_EQ(held.headers.get("Content-Length"), "5");
}

TEST_F(Pages, HolesTakeStringsNumbersProxiesAndWhatPrints) {
  const Fetched page = render([](Page& page) {
    const char* null = nullptr;
    page.html("{}|{}|{}|{}|{}|{}|{}|{}", std::string("<"), '&', null, std::uint8_t{7}, -2.5,
              settled<std::string>(">"), std::filesystem::path("a"), std::string_view("v"));
    page.html("<input checked?={}>", settled(true));
    page.json_script("a\"", R"(["</script>"])");
  });
  EXPECT_EQ(page.body(),
            "&lt;|&amp;||7|-2.5|&gt;|&quot;a&quot;|v<input checked>"
            R"(<script type="application/json" id="a&quot;">["\u003c/script>"]</script>)");
}

TEST_F(Pages, AFailingHoleLeavesNoHalfWrittenTag) {
  const Fetched page = render([](Page& page) {
    EXPECT_THROW(page.html("<a id=\"{}\" title=\"{}\">", 1, failed<int>(absl::InternalError("x"))),
                 Error);
    page.html("<p>");
  });
  EXPECT_EQ(page.body(), "<p>");
}

TEST_F(Pages, TheFirstWriteFreezesTheHeadSentOrNot) {
  const Fetched page = render([](Page& page) {
    page.status(201);
    page.cookie("a", "1");
    page.cookie("b", "2", {.max_age = 0s, .secure = false});
    page.html("x");
    EXPECT_THROW(page.status(404), std::logic_error);
    EXPECT_THROW(page.header("A", "b"), std::logic_error);
    EXPECT_THROW(page.cookie("c", "3"), std::logic_error);
    EXPECT_THROW(page.redirect("/"), std::logic_error);
    EXPECT_THROW(page.hold(), std::logic_error);
    EXPECT_THROW(page.body("text/plain", "x"), std::logic_error);
  });
  EXPECT_EQ(page.status, 201);
  EXPECT_THAT(std::string(page.headers.lines()),
              HasSubstr("Set-Cookie: a=1; Path=/; Secure; HttpOnly; SameSite=Lax\r\n"
                        "Set-Cookie: b=2; Max-Age=0; Path=/; HttpOnly; SameSite=Lax\r\n"));
}

TEST_F(Pages, RefusesAHeadThatWouldBreakTheResponse) {
  const Fetched page = render([](Page& page) {
    EXPECT_THROW(page.header("A", "b\r\nC: d"), std::invalid_argument);
    EXPECT_THROW(page.redirect("/\nC: d"), std::invalid_argument);
    EXPECT_THROW(page.header("content-length", "1"), std::invalid_argument);
    EXPECT_THROW(page.status(100), std::invalid_argument);
    page.redirect("/a b/é");
  });
  EXPECT_EQ(page.status, 303);
  EXPECT_EQ(page.headers.lines(), "Location: /a%20b/%C3%A9\r\nContent-Length: 0\r\n");
}

TEST_F(Pages, AFailureBeforeAnyByteHasLeftIsA5xxThatShowsNoDetail) {
  const auto failing = [&](const absl::Status& status) {
    return render([&](Page& page) {
      page.cookie("a", "1");
      page.html("<h1>half</h1>");
      page.html("{}", failed<int>(status));
    });
  };
  const Fetched page = failing(absl::InternalError("secret"));
  EXPECT_EQ(page.status, 500);
  EXPECT_TRUE(page.complete);
  EXPECT_THAT(page.body(), AllOf(Not(HasSubstr("secret")), Not(HasSubstr("half"))));
  EXPECT_EQ(page.headers.get("Set-Cookie"), "");
  EXPECT_THAT(log_.lines(), ElementsAre(AllOf(HasSubstr("GET / failed"), HasSubstr("secret"))));
  EXPECT_EQ(failing(absl::UnavailableError("")).status, 503);
  EXPECT_EQ(failures_, 2);
}

TEST_F(Pages, EachRequestHasADeadline) {
  const Fetched page = render([](Page&) { sleep(1h); });
  EXPECT_EQ(page.status, 504);
  EXPECT_EQ(page.chunks.at(0).time, 30s);

  Router router({.request_timeout = 1s});
  router.get("/", [](const Request&, Page&) { sleep(1h); }, {.timeout = 2h});
  EXPECT_EQ(fetch(router, "/").status, 200);
}

TEST_F(Pages, EachGzipChunkDecodesAndNoCharacterIsSplit) {
  std::string text;
  for (int i = 0; i < 100'000; ++i) text += "é€😀";
  const auto write = [&](Page& page) {
    page.html("<h1>shell</h1>");
    sleep(1ms);
    for (int i = 0; i < 3; ++i) page.html("{}", text);
  };
  const Fetched plain = render(write);
  const Fetched zipped = render(write, accepting_gzip());
  EXPECT_EQ(zipped.headers.get("Content-Encoding"), "gzip");
  EXPECT_EQ(plain.headers.get("Vary"), "Accept-Encoding");
  ASSERT_EQ(plain.chunks.size(), 4);
  ASSERT_EQ(zipped.chunks.size(), 4);
  std::string sent;
  std::string expected = "<h1>shell</h1>";
  for (const auto& chunk : zipped.chunks) {
    EXPECT_TRUE(test::gunzip(sent += chunk.bytes) == expected);
    expected += text;
  }
  for (int i = 1; i < 4; ++i) EXPECT_TRUE(plain.chunks[i].bytes == text);
}

TEST_F(Pages, CompressesOnlyWhatIsWorthIt) {
  const auto encoding = [&](const char* type, std::size_t size) {
    const auto write = [&](Page& page) { page.body(type, std::string(size, 'a')); };
    return std::string(render(write, accepting_gzip()).headers.get("Content-Encoding"));
  };
  EXPECT_EQ(encoding("application/json", 3'000'000), "gzip");
  EXPECT_EQ(encoding("application/json", 100), "");
  EXPECT_EQ(encoding("image/png", 5000), "");
}

TEST_F(Pages, SendsEventsAsTheyCome) {
  const Fetched page = render([](Page& page) {
    send_events(page, std::vector{1, 2}, [](int n) { return sleep(10ms), std::to_string(n); });
    EXPECT_THROW(send_event(page, {.name = "a\ndata: b"}), std::invalid_argument);
    send_event(page, {.name = "end", .id = "3", .data = "a\r\n\nevent: b"});
  });
  EXPECT_EQ(page.headers.get("Content-Type"), "text/event-stream; charset=utf-8");
  EXPECT_EQ(page.chunks.at(0).time, 10ms);
  EXPECT_EQ(page.body(),
            "data: 1\n\ndata: 2\n\nevent: end\nid: 3\ndata: a\ndata: \ndata: event: b\n\n");
}

Handler says(const char* text) {
  return [text](const Request&, Page& page) { page.html("{}", text); };
}

TEST(Routing, TheMostSpecificRouteWinsWhateverTheOrder) {
  Router router;
  router.get("/{rest...}", [](const Request& r, Page& page) { page.html("*{}", r.param("rest")); });
  router.get("/users/{name}",
             [](const Request& r, Page& page) { page.html("{}", r.param("name")); });
  router.get("/users/new", says("form"));
  router.get("/café", says("menu"));
  router.get("/", says("home"));
  EXPECT_EQ(fetch(router, "/").body(), "home");
  EXPECT_EQ(fetch(router, "/users/new?x").body(), "form");
  EXPECT_EQ(fetch(router, "/users/a%2Fb+c").body(), "a/b+c");
  EXPECT_EQ(fetch(router, "/caf%C3%A9").body(), "menu");
  EXPECT_EQ(fetch(router, "/users/").body(), "*users/");
  EXPECT_EQ(fetch(router, "/users/a/b").body(), "*users/a/b");
}

TEST(Routing, RefusesABadOrRepeatedPattern) {
  Router router;
  router.get("/a/{x}", says(""));
  for (const char* pattern :
       {"a", "/a/{y}", "/{x", "/a{x}", "/{}", "/{x...}/b", "/{x}/{x}", "/:x"}) {
    EXPECT_THROW(router.get(pattern, says("")), std::invalid_argument) << pattern;
  }
}

TEST(Routing, TellsAnUnknownPathFromAWrongMethod) {
  Router router;
  router.get("/a", says("get"));
  router.put("/a", says("PUT"));
  router.patch("/a", says("PATCH"));
  router.del("/a", says("DELETE"));
  for (const char* method : {"PUT", "PATCH", "DELETE"}) {
    EXPECT_EQ(fetch(router, Request(method, "/a")).body(), method);
  }
  EXPECT_EQ(fetch(router, "/b").status, 404);
  const Fetched post = fetch(router, Request("POST", "/a"));
  EXPECT_EQ(post.status, 405);
  EXPECT_EQ(post.headers.get("Allow"), "OPTIONS, DELETE, GET, HEAD, PATCH, PUT");
  EXPECT_EQ(fetch(router, Request("OPTIONS", "/a")).status, 204);
  EXPECT_EQ(router.stats().failures, 0);
}

TEST(Routing, MiddlewareWrapsInOrderAndMayAnswerItself) {
  Router router;
  router.use([](const Request& request, Page& page, Next next) {
    page.header("WWW-Authenticate", "Basic");
    if (request.query("key").empty()) throw HttpError(401, "No <key>.");
    const Scope scope({.timeout = 5s});
    next();
    page.html("1");
  });
  router.use([](const Request&, Page& page, Next next) { next(), page.html("2"); });
  router.get("/",
             [](const Request&, Page& page) { page.html("{}", current_deadline() - now() == 5s); });
  EXPECT_EQ(fetch(router, "/?key=k").body(), "true21");
  const Fetched refused = fetch(router, "/unknown");
  EXPECT_EQ(refused.status, 401);
  EXPECT_EQ(refused.headers.get("WWW-Authenticate"), "Basic");
  EXPECT_THAT(refused.body(), HasSubstr("No &lt;key&gt;."));
}

TEST(Routing, TheErrorHookWritesErrorPagesAndMayItselfFail) {
  const test::LogLines log;
  Router router;
  router.get("/", [](const Request&, Page&) { throw std::runtime_error("handler"); });
  router.on_error([](const Request& request, Page& page, int status) {
    page.html("Sorry: {}", status);
    sleep(1ms);
    if (!request.query("again").empty()) throw std::runtime_error("hook");
  });
  EXPECT_EQ(fetch(router, "/x").body(), "Sorry: 404");
  EXPECT_THAT(log.lines(), IsEmpty());
  EXPECT_EQ(fetch(router, "/").body(), "Sorry: 500");
  const Fetched twice = fetch(router, "/?again=1");
  EXPECT_EQ(twice.status, 500);
  EXPECT_THAT(twice.body(), HasSubstr("Internal Server Error"));
  EXPECT_THAT(log.lines().back(), HasSubstr("hook"));
}

TEST(StaticFiles, ServesItsFolderAndNothingElse) {
  namespace fs = std::filesystem;
  const fs::path top = fs::path(::testing::TempDir()) / random_token();
  fs::create_directories(top / "www/docs");
  fs::create_directories(top / "www-private");
  for (const char* name :
       {"secret", "www-private/key", "www/.env", "www/a b.css", "www/docs/index.html"}) {
    std::ofstream(top / name) << name;
  }
  std::ofstream(top / "www/large.bin") << std::string(1'000'000, 'x');
  fs::create_symlink("../www-private/key", top / "www/out");
  fs::create_symlink("a b.css", top / "www/in.css");
  Router router;
  router.files("/static/", top / "www");
  EXPECT_THROW(router.files("/other", top / "missing"), std::invalid_argument);

  const Fetched css = fetch(router, "/static/a%20b.css");
  EXPECT_EQ(css.body(), "www/a b.css");
  EXPECT_EQ(css.headers.get("Content-Type"), "text/css; charset=utf-8");
  EXPECT_EQ(fetch(router, "/static/in.css").body(), "www/a b.css");
  EXPECT_EQ(fetch(router, "/static/docs/").body(), "www/docs/index.html");
  EXPECT_EQ(fetch(router, "/static/large.bin").body().size(), 1'000'000);

  Request again("GET", "/static/a%20b.css");
  again.add_header("If-None-Match", css.headers.get("ETag"));
  EXPECT_EQ(fetch(router, again).status, 304);

  for (const std::string& path : std::vector<std::string>{
           "../secret", "%2e%2e/secret", "..%2Fsecret", "docs/../../secret", top / "secret", "out",
           ".env", "a%20b.css%00.png", "missing", std::string(5000, 'a')}) {
    EXPECT_EQ(fetch(router, "/static/" + path).status, 404) << path;
  }
  fs::remove_all(top);
}

}  // namespace
}  // namespace fanout::web
