#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"
#include "fanout/web/events.h"
#include "fanout/web/internal/page/parts.h"
#include "fanout/web/page.h"
#include "fanout/web/testing/fetch.h"
#include "tests/web/support/http.h"

// How a response ends, and what its head may tell.
namespace fanout::web {
namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using testing::fetch;
using testing::Fetched;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Render = std::function<void(Page&)>;

class Responses : public ::testing::Test {
 protected:
  static Fetched render(const Render& write, const Request& request = Request()) {
    Router router({.request_timeout = 50s});
    router.get("/", [&](const Request&, Page& page) { write(page); });
    return fetch(router, request);
  }

  test::LogLines log_;
};

TEST_F(Responses, AnErrorPageKeepsTheHeadersThatAreNotAboutTheLostBody) {
  Router router;
  router.use([](const Request&, Page& page, Next next) {
    page.header("Access-Control-Allow-Origin", "https://app.example");
    page.header("Vary", "Origin");
    page.header("X-Frame-Options", "DENY");
    page.header("X-Request-Id", "7");
    page.header("Content-Security-Policy", "script-src 'nonce-" + page.nonce() + "'");
    page.cookie("session", "1");
    next();
  });
  router.get("/", [](const Request& request, Page& page) {
    page.header("Cache-Control", request.query("cache"));
    for (const char* name : {"CDN-Cache-Control", "Content-Disposition", "Content-Encoding", "ETag",
                             "Expires", "HX-Redirect", "Last-Modified", "Location"}) {
      page.header(name, "x");
    }
    page.cookie("ordered", "1");
    page.body("application/json", "[");
    throw Error(absl::UnavailableError("down"));
  });
  router.on_error([](const Request&, Page& page, int) { page.html("{}", page.nonce()); });

  const Fetched page = fetch(router, "/?cache=public,max-age=60");
  EXPECT_EQ(page.status, 503);
  std::string names;
  for (const auto [name, value] : page.headers) names.append(name).append(" ");
  EXPECT_EQ(names,
            "Access-Control-Allow-Origin Vary X-Frame-Options X-Request-Id Content-Security-Policy "
            "Set-Cookie Content-Type X-Content-Type-Options Content-Length ");
  EXPECT_EQ(page.headers.get("Content-Type"), "text/html; charset=utf-8");
  EXPECT_EQ(page.headers.get("Content-Security-Policy"), "script-src 'nonce-" + page.body() + "'");
  EXPECT_EQ(fetch(router, "/?cache=private,no-store").headers.get("Cache-Control"),
            "private,no-store");
}

TEST_F(Responses, TheSizeOfACrossSiteResponseWithCredentialsTellsNothing) {
  const auto size = [](std::initializer_list<Header> headers, const char* guess) {
    Request request;
    request.add_header("Host", "shop.example");
    request.add_header("Accept-Encoding", "gzip");
    for (const auto [name, value] : headers) request.add_header(name, value);
    const auto write = [&](Page& page) {
      page.html("token=k3j9x7q2m5w8z1v4 {} {}", guess, std::string(2000, '.'));
    };
    return render(write, request).body().size();
  };
  const auto leaks = [&](std::initializer_list<Header> headers) {
    return size(headers, "token=k3j9x7q2m5w8z1v4") != size(headers, "token=abcdefghilnoprst");
  };
  const Header cookie = {"Cookie", "session=1"};
  const Header browser = {"User-Agent", "Mozilla/5.0"};
  EXPECT_FALSE(leaks({cookie, {"Sec-Fetch-Site", "cross-site"}}));
  EXPECT_FALSE(leaks({{"Authorization", "Basic eA=="}, {"Sec-Fetch-Site", "cross-site"}}));
  EXPECT_FALSE(leaks({cookie, {"Referer", "https://shop.example.other.example/"}}));
  EXPECT_FALSE(leaks({cookie, {"Origin", "null"}}));
  EXPECT_FALSE(leaks({cookie, browser}));
  // Where the size is of no use to another site, the page is still compressed.
  EXPECT_TRUE(leaks({browser, {"Sec-Fetch-Site", "cross-site"}}));
  EXPECT_TRUE(leaks({cookie, browser, {"Sec-Fetch-Site", "same-origin"}}));
  EXPECT_TRUE(leaks({cookie, browser, {"Sec-Fetch-Site", "none"}}));
  EXPECT_TRUE(leaks({cookie, browser, {"Referer", "https://shop.example/cart"}}));
  EXPECT_TRUE(leaks({{"Authorization", "Bearer x"}, {"User-Agent", "curl/8"}}));
}

TEST_F(Responses, ABodyIsNotCompressedIfItsHeadSpeaksOfItsBytes) {
  const auto coding_with = [](const char* name, const char* value) {
    Request request;
    request.add_header("Accept-Encoding", "gzip");
    const auto write = [&](Page& page) {
      page.header(name, value);
      page.body("text/plain", std::string(2000, 'a'));
    };
    return std::string(render(write, request).headers.get("Content-Encoding"));
  };
  EXPECT_EQ(coding_with("ETag", R"(W/"1")"), "gzip");
  EXPECT_EQ(coding_with("ETag", R"("1")"), "");
  EXPECT_EQ(coding_with("Content-Range", "bytes */9"), "");
  EXPECT_EQ(coding_with("Cache-Control", "max-age=1, No-Transform"), "");
}

TEST_F(Responses, ARedirectToNothingGoesToTheRequestsOwnUrlUnlessThatWouldLoop) {
  Router router;
  const auto again = [](const Request&, Page& page) { page.redirect(""); };
  router.get("/cart", again);
  router.post("/cart", again);
  EXPECT_EQ(fetch(router, "/cart?a=1", {.method = "POST"}).headers.get("Location"), "/cart?a=1");
  EXPECT_EQ(fetch(router, "/cart").status, 500);
  EXPECT_THAT(log_.lines(), ElementsAre(HasSubstr("location is empty")));
}

TEST_F(Responses, ABodyThatMissesItsStatedLengthIsCut) {
  const auto four_bytes_as = [](std::size_t length) {
    return render([=](Page& page) {
      internal::Parts::set_length(page, length);
      page.body("text/plain", "ab");
      sleep(1ms);
      page.body("text/plain", "cd");
    });
  };
  EXPECT_TRUE(four_bytes_as(4).complete);
  EXPECT_EQ(four_bytes_as(4).headers.get("Content-Length"), "4");
  EXPECT_EQ(four_bytes_as(3).body(), "ab");
  EXPECT_FALSE(four_bytes_as(3).complete);
  EXPECT_FALSE(four_bytes_as(5).complete);
}

void fails_late(Page& page) {
  page.html("<h1>Cart</h1>");
  sleep(1ms);
  throw std::runtime_error("secret cause");
}

TEST_F(Responses, APageThatFailsLateEndsWithANotice) {
  const Fetched page = render(fails_late);
  EXPECT_FALSE(page.complete);
  EXPECT_THAT(page.body(), EndsWith("this page is incomplete.</p>"));

  Request zipped;
  zipped.add_header("Accept-Encoding", "gzip");
  const auto worded = [](Page& page) {
    page.failure_notice("<p class='alert'>Sorry, part of this page is missing.</p>");
    fails_late(page);
  };
  EXPECT_THAT(test::gunzip(render(worded, zipped).body()), EndsWith("page is missing.</p>"));
  EXPECT_EQ(render([](Page& page) { page.failure_notice(""), fails_late(page); }).body(),
            "<h1>Cart</h1>");

  const Fetched json = render([](Page& page) {
    page.body("application/json", "[");
    sleep(1h);
  });
  EXPECT_EQ(json.body(), "[");
  EXPECT_FALSE(json.complete);
}

TEST_F(Responses, AQuietEventStreamHasAHeartbeatAndEndsCleanlyAtItsDeadline) {
  const Fetched page = render([](Page& page) {
    open_events(page);
    sleep(20s);
    send_event(page, {.data = "a"});
    sleep(1h);
  });
  std::vector<std::string> chunks;
  for (const auto& [time, bytes] : page.chunks) chunks.push_back(std::to_string(time / 1s) + bytes);
  chunks.resize(3);  // A fourth is due at the very deadline.
  EXPECT_THAT(chunks, ElementsAre("15:\n\n", "20data: a\n\n", "35:\n\n"));
  EXPECT_TRUE(page.complete);
  EXPECT_THAT(log_.lines(), IsEmpty());
}

TEST_F(Responses, AHeartbeatNeverSplitsAnEvent) {
  const Fetched page = render([](Page& page) {
    page.body("text/event-stream", "data: ");
    sleep(40s);
    page.body("text/event-stream", "a\n\n");
  });
  EXPECT_EQ(page.body(), "data: a\n\n");
}

TEST_F(Responses, AnEventStreamEndsCleanlyOnlyIfItsSourceReachedADeadline) {
  const auto ended_by = [](const absl::Status& status) {
    return render([&](Page& page) {
      open_events(page);
      sleep(1s);
      send_event(page, {.data = "last"});
      throw Error(status);
    });
  };
  const Fetched timed_out = ended_by(absl::DeadlineExceededError("the stream's own"));
  EXPECT_TRUE(timed_out.complete);
  EXPECT_EQ(timed_out.body(), "data: last\n\n");
  EXPECT_THAT(log_.lines(), IsEmpty());
  EXPECT_FALSE(ended_by(absl::UnavailableError("down")).complete);
}

void endless_events(const Request& /*request*/, Page& page) {
  send_event(page, {.data = "first"});
  sleep(2h);
}

TEST_F(Responses, HeadOnAnEventStreamFreesItsConnection) {
  test::HttpServer server;
  server.get("/events", endless_events, {.timeout = 1h});
  server.get("/", [](const Request&, Page& page) { page.html("next"); });
  test::HttpClient client(server.start());
  client.send("HEAD /events HTTP/1.1\r\nHost: x\r\n\r\n");
  client.get("/", "Connection: close\r\n");
  EXPECT_THAT(client.read_rest(), AllOf(HasSubstr("text/event-stream"), EndsWith("\r\n\r\nnext")));
  EXPECT_THAT(log_.lines(), IsEmpty());
}

TEST_F(Responses, AnEventStreamEndsCleanlyWhenTheServerShutsDown) {
  test::HttpServer server;
  server.get("/", endless_events, {.timeout = 1h});
  test::HttpClient client(server.start());
  client.get("/");
  client.read_until("first");
  server.shutdown(1h);
  EXPECT_TRUE(client.read_reply().complete);
  client.close();
  server.join();
  EXPECT_EQ(server.stats().failures, 0);
}

}  // namespace
}  // namespace fanout::web
