#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <string>

#include "fanout/loop/loop.h"
#include "tests/web/server/echo_route.h"
#include "tests/web/server/http2_client.h"
#include "tests/web/server/http2_site.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class Http2 : public Site {
 protected:
  static bool still_works(Http2Client& client) {
    return client.read_reply(client.get("/")).body == "hello";
  }
};

TEST_F(Http2, SharesAPortWithHttp1HoweverThePrefaceIsCut) {
  const int port = make().start();
  Http2Client client(port);
  const StreamReply& reply = client.read_reply(client.get("/"));
  EXPECT_EQ(reply.body, "hello");
  EXPECT_EQ(reply.headers.get("content-length"), "5");
  EXPECT_NE(reply.headers.get("date"), "");

  HttpClient old(port);
  HttpClient slow(port);
  old.send("P");
  slow.send("PRI * HTTP/2.0\r\n");
  EXPECT_TRUE(still_works(client));  // By now the server has read those.
  old.send("OST / HTTP/1.1\r\nHost: x\r\nContent-Length: 1\r\n\r\nx");
  slow.send("\r\nSM\r\n\r\n" + Http2Client::frame(NGHTTP2_SETTINGS, 0, 0));
  EXPECT_EQ(old.read_reply().body, "1");
  EXPECT_EQ(slow.read_raw(9)[3], NGHTTP2_SETTINGS);
}

TEST_F(Http2, PagesStreamSideBySideCompressedOrNot) {
  Http2Client client(make().start());
  const auto plain = client.get("/gated");
  const auto packed = client.get("/gated", {{"accept-encoding", "gzip"}});
  client.read_text(plain, "shell");
  client.read_until([&] { return gunzip(client.replies[packed].body) == "shell"; });
  EXPECT_TRUE(still_works(client));
  gate_.set();
  EXPECT_EQ(client.read_reply(plain).body, "shellrest");
  EXPECT_EQ(gunzip(client.read_reply(packed).body), "shellrest");
}

TEST_F(Http2, HeadersLookAsTheyDoInHttp1AndLeaveAsHttp2Demands) {
  make().get("/echo", [](const Request& request, Page& page) {
    page.header("X-Mixed-Case", std::string(20'000, 'v'));
    page.header("Upgrade", "x");
    page.html("{} {} {}", request.header("Host"), request.header("Cookie"), request.query("q"));
  });
  Http2Client client(server_->start());
  const StreamReply& reply = client.read_reply(
      client.get("/echo?q=1", {{"cookie", "a=1"}, {"host", "x"}, {"cookie", "b=2"}}));
  EXPECT_EQ(reply.body, "localhost a=1; b=2 1");
  EXPECT_THAT(std::string(reply.headers.lines()),
              AllOf(HasSubstr("x-mixed-case: vvv"), Not(HasSubstr("pgrade"))));
  client.send(client.head("HEAD", "/", {}, /*last=*/true));
  EXPECT_EQ(client.read_reply(client.last_id()).body, "");
  EXPECT_EQ(client.replies[client.last_id()].headers.get("content-length"), "5");
}

TEST_F(Http2, AResetCancelsAGetAndLetsAPostRunToItsEnd) {
  Http2Client client(make().start());
  const auto get = client.get("/gated");
  const auto post = client.begin_post("/gated");
  client.send_data(post, "", /*last=*/true);
  for (const auto id : {get, post}) {
    client.read_text(id, "shell");
    client.reset(id);
  }
  cancelled_.wait();
  EXPECT_TRUE(still_works(client));
  gate_.set();
  finished_.wait();
  EXPECT_THAT(log_.lines(), IsEmpty());
}

TEST_F(Http2, ALostConnectionCancelsItsPages) {
  {
    Http2Client client(make().start());
    client.read_text(client.get("/gated"), "shell");
  }
  cancelled_.wait();
  EXPECT_EQ(server_->stats().failures, 0);
}

TEST_F(Http2, AFailureAfterTheFirstByteSendsItsNoticeAndResetsOnlyItsStream) {
  Http2Client client(make().start());
  const auto id = client.get("/gated?fail=1");
  client.read_text(id, "shell");
  gate_.set();
  const StreamReply& reply = client.read_reply(id);
  EXPECT_THAT(reply.body, HasSubstr("incomplete"));
  EXPECT_EQ(reply.reset, NGHTTP2_INTERNAL_ERROR);
  EXPECT_FALSE(reply.complete);
  EXPECT_TRUE(still_works(client));
}

TEST_F(Http2, WhatIsTooLargeFailsOnlyItsOwnStreamAndSaysWhy) {
  Http2Client client(make({.max_body_bytes = 100}).start());
  EXPECT_THAT(client.read_reply(client.get("/", {{"a", std::string(40'000, 'a')}})).body,
              HasSubstr("header is over 32768"));
  EXPECT_EQ(client.read_reply(client.get("/" + std::string(40'000, 'a'))).status, 431);
  const auto declared =
      client.begin_post("/", {{"content-length", "101"}, {"expect", "100-continue"}});
  EXPECT_THAT(client.read_reply(declared).body, HasSubstr("body is over 100"));
  EXPECT_THAT(client.replies[declared].interim, IsEmpty());
  const auto undeclared = client.begin_post("/");
  client.send_data(undeclared, std::string(101, 'x'), /*last=*/false);
  EXPECT_EQ(client.read_reply(undeclared).status, 413);
  EXPECT_TRUE(still_works(client));
  client.read_until([&] { return client.replies[undeclared].reset.has_value(); });
  EXPECT_EQ(client.replies[undeclared].reset, NGHTTP2_NO_ERROR);
  EXPECT_EQ(server_->stats().refusals, 4);
}

TEST_F(Http2, AStreamWithNoRouteIsAnsweredBeforeItEnds) {
  Http2Client client(make({.read_timeout = 1h}).start());
  EXPECT_EQ(client.read_reply(client.begin_post("/none")).status, 404);
}

TEST_F(Http2, AnUploadIsToldToContinueAndGivenAWideWindow) {
  Http2Client client(make().start());
  const auto id = client.begin_post("/", {{"expect", "100-continue"}});
  client.read_until([&] { return !client.replies[id].interim.empty(); });
  EXPECT_EQ(client.replies[id].interim.at(0).first, 100);
  client.send_data(id, large_.substr(0, 200'000), /*last=*/false);
  client.read_until([&] { return client.replies[id].window_given > large_.size(); });
  client.send_data(id, large_.substr(200'000), /*last=*/true);
  EXPECT_EQ(client.read_reply(id).body, "1000000");
}

TEST_F(Http2, ARequestThatTricklesInOrFindsTheServerFullIsRefusedAlone) {
  Http2Client client(make({.max_requests_in_flight = 1, .read_timeout = 50ms}).start());
  EXPECT_EQ(client.read_reply(client.begin_post("/")).status, 408);
  const auto held = client.get("/gated");
  client.read_text(held, "shell");
  EXPECT_EQ(client.read_reply(client.get("/")).headers.get("retry-after"), "1");
  gate_.set();
  EXPECT_EQ(client.read_reply(held).body, "shellrest");
  EXPECT_TRUE(still_works(client));
}

TEST_F(Http2, StreamsAreNotLimitedByTheNumberOfConnections) {
  Http2Client client(make({.max_connections = 2}).start());
  for (int i = 0; i < 20; ++i) EXPECT_EQ(client.read_text(client.get("/gated"), "s").status, 200);
}

TEST_F(Http2, ASlowReaderPausesOnlyItsOwnPage) {
  std::atomic<int> rows = 0;
  make().get("/rows", [&](const Request&, Page& page) {
    for (; rows < 100; ++rows) page.body("image/png", large_.substr(0, 50'000));
  });
  Http2Client client(server_->start(), /*window=*/1000);
  const auto slow = client.get("/rows");
  client.read_text(slow, "x");
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(still_works(client));
  EXPECT_LT(rows, 20);
  client.widen(slow, 5'000'000);
  EXPECT_EQ(client.read_reply(slow).body.size(), 5'000'000);
}

TEST_F(Http2, AStreamThatIsNotReadIsResetAtTheWriteTimeout) {
  Http2Client client(make({.write_timeout = 100ms}).start(), /*window=*/5);
  EXPECT_EQ(client.read_reply(client.get("/large")).reset, NGHTTP2_CANCEL);
  const auto id = client.get("/gated");  // Its shell fills the window.
  client.read_text(id, "shell");
  gate_.set();
  EXPECT_EQ(client.read_reply(id).reset, NGHTTP2_CANCEL);
  EXPECT_TRUE(still_works(client));
}

TEST_F(Http2, PreloadsLeaveAsOneEarlyHintBeforeTheStatusIsKnown) {
  make().get("/tea", [&](const Request&, Page& page) {
    page.preload("/shop.css?v=2");
    page.preload("/a b>\r\n.woff2");
    EXPECT_THROW(page.preload("/what"), std::invalid_argument);
    gate_.wait();
    page.status(404);
  });
  Http2Client client(server_->start());
  const auto id = client.get("/tea");
  client.read_until([&] { return !client.replies[id].interim.empty(); });
  const auto [status, hints] = client.replies[id].interim.at(0);
  EXPECT_EQ(status, 103);
  EXPECT_EQ(hints.lines(),
            "link: </shop.css?v=2>; rel=preload; as=style\r\n"
            "link: </a%20b%3E%0D%0A.woff2>; rel=preload; as=font; crossorigin\r\n");
  gate_.set();
  EXPECT_EQ(client.read_reply(id).status, 404);

  // Some clients of HTTP/1.1 would take a 103 for the answer.
  const HttpReply old = http_get(server_->port(), "/tea");
  EXPECT_EQ(old.status, 404);
  EXPECT_EQ(old.headers.get("Link"), "</shop.css?v=2>; rel=preload; as=style");
}

TEST_F(Http2, ABodyStreamsBothWaysAndEndsWithTrailers) {
  make({.max_body_bytes = 1}).post("/echo", echo, echo_options());
  Http2Client client(server_->start());
  const auto id = client.begin_post("/echo");
  client.read_text(id, "[");
  client.send_data(id, "tea", /*last=*/false);
  client.read_text(id, "[tea");
  client.send_data(id, "pot", /*last=*/true);
  EXPECT_EQ(client.read_reply(id).body, "[teapot");
  EXPECT_EQ(client.replies[id].trailers.lines(), "x-total: 6\r\n");
}

TEST_F(Http2, AStreamedBodyGetsItsWindowBackOnlyAsItIsRead) {
  const auto late_echo = [&](const Request& request, Page& page) {
    gate_.wait();
    echo(request, page);
  };
  make().post("/echo", late_echo, echo_options());
  Http2Client client(server_->start());
  EXPECT_TRUE(still_works(client));  // Until it has the settings, its windows are small.
  const auto id = client.begin_post("/echo");
  client.send_data(id, large_.substr(0, 200'000), /*last=*/false);
  EXPECT_TRUE(still_works(client));
  EXPECT_EQ(client.replies[id].window_given, 0);
  gate_.set();
  client.read_until([&] { return client.replies[id].window_given > 0; });
  EXPECT_EQ(client.replies[id].window_given, 200'000);
}

TEST_F(Http2, AShutdownServesTheRequestsThatCrossItsFirstGoaway) {
  {
    Http2Client client(make().start());
    const auto held = client.get("/gated");
    client.read_text(held, "shell");
    server_->shutdown(1h);
    client.read_until([&] { return !client.goaways.empty(); });
    EXPECT_EQ(client.goaways.at(0).last_stream, INT32_MAX);
    const auto crossing = client.get("/");  // Before the ping is answered.
    EXPECT_EQ(client.read_reply(crossing).body, "hello");
    client.read_until([&] { return client.goaways.size() == 2; });
    EXPECT_EQ(client.goaways.at(1).last_stream, crossing);
    gate_.set();
    EXPECT_EQ(client.read_reply(held).body, "shellrest");
    client.read_to_end();
  }
  server_->join();
}

TEST_F(Http2, WhileThePortIsStillOpenAClientIsSentAwayOnlyOnce) {
  const int port = make().start();
  Http2Client before(port);
  EXPECT_TRUE(still_works(before));
  server_->shutdown(2h, 1h);
  EXPECT_TRUE(still_works(before));
  before.read_to_end();
  EXPECT_EQ(before.goaways.size(), 2);
  Http2Client after(port);
  EXPECT_TRUE(still_works(after) && still_works(after));
  EXPECT_THAT(after.goaways, IsEmpty());
}

TEST_F(Http2, AnOldConnectionIsSentAwayAndLosesNothing) {
  const int port = make({.max_connection_age = 50ms}).start();
  Http2Client client(port);
  const auto held = client.get("/gated");
  client.read_until([&] { return client.goaways.size() == 2; });
  gate_.set();
  EXPECT_EQ(client.read_reply(held).body, "shellrest");
  client.read_to_end();

  HttpClient old(port);
  for (old.get("/"); old.read_reply().headers.get("Connection") != "close"; old.get("/"))
    sleep(1ms);
}

TEST_F(Http2, AnIdleConnectionIsClosedEvenIfItsClientAnswersNoPing) {
  Http2Client client(make({.idle_timeout = 200ms}).start());
  client.answers_pings = false;
  client.read_to_end();
  EXPECT_EQ(client.goaways.size(), 2);
}

TEST_F(Http2, AnIdleConnectionGivesWayToANewOne) {
  const int port = make({.max_connections = 1}).start();
  Http2Client idle(port);
  EXPECT_TRUE(still_works(idle));
  EXPECT_EQ(http_get(port, "/").status, 200);
  idle.read_to_end();
  EXPECT_EQ(idle.goaways.at(0).last_stream, 1);
}

}  // namespace
}  // namespace fanout::test
