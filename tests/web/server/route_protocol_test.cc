// Routes that are no pages, over HTTP/1.1.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <thread>

#include "fanout/loop/event.h"
#include "fanout/loop/scope.h"
#include "tests/web/server/echo_route.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

using namespace std::chrono_literals;
using test::HttpClient;
using ::testing::EndsWith;
using ::testing::HasSubstr;

constexpr const char* kChunked =
    "POST /echo HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n";

TEST(RouteProtocol, TheHandlerStartsAtTheHeadAndEndsWithTrailers) {
  test::HttpServer server({.max_body_bytes = 1});
  server.post("/echo", test::echo, test::echo_options());
  HttpClient client(server.start());
  client.send(kChunked);
  client.read_until("[");
  client.send("3\r\ntea\r\n");
  client.read_until("[tea");
  client.send("3\r\npot\r\n0\r\n\r\n");
  EXPECT_THAT(client.read_rest(), EndsWith("pot\r\n0\r\nX-Total: 6\r\n\r\n"));
}

TEST(RouteProtocol, ABodyRunsOnlyALittleAheadOfItsHandler) {
  constexpr std::size_t kSize = 20'000'000;
  Event gate;
  test::HttpServer server;
  server.get("/", [](const Request&, Page&) {});
  const auto count = [&](const Request&, Page& page) {
    gate.wait();
    std::size_t total = 0;
    std::size_t largest = 0;
    for (std::string piece; internal::Parts::sink(page).read_body(piece); piece.clear()) {
      total += piece.size();
      largest = std::max(largest, piece.size());
    }
    page.html("{} {}", total, largest < 400'000 ? "in pieces" : "at once");
  };
  server.post("/count", count, test::echo_options());
  HttpClient client(server.start());
  const std::jthread sender([&] { client.post("/count", std::string(kSize, 'x')); });
  for (int i = 0; i < 50; ++i) test::http_get(server.port(), "/");  // Turns in which to read.
  gate.set();
  EXPECT_EQ(client.read_reply().body, "20000000 in pieces");
  client.get("/");
  EXPECT_EQ(client.read_reply().status, 200);
}

TEST(RouteProtocol, AHandlerHearsThatTheRestOfItsBodyIsMalformed) {
  test::HttpServer server;
  server.post("/echo", test::echo, test::echo_options());
  HttpClient client(server.start());
  client.send(kChunked);
  client.read_until("[");
  client.send("no size\r\n");
  EXPECT_THAT(client.read_rest(), HasSubstr("refused 400"));
}

TEST(RouteProtocol, ABodyThatIsCutShortDoesNotPassForWhole) {
  Event cancelled;
  test::HttpServer server;
  const auto watched = [&](const Request& request, Page& page) {
    EXPECT_THROW(test::echo(request, page), Cancelled);
    cancelled.set();
  };
  server.post("/echo", watched, test::echo_options());
  HttpClient client(server.start());
  client.send(kChunked);
  client.read_until("[");
  client.close();
  cancelled.wait();
}

TEST(RouteProtocol, AHeaderShortensTheDeadlineAndCannotLengthenIt) {
  test::HttpServer server({.request_timeout = 1000s});
  const auto hundreds_left = [](const Request&, Page& page) {
    page.html("{}", (current_deadline() - now()) / 100s);
  };
  server.get("/", hundreds_left, test::echo_options());
  const int port = server.start();
  EXPECT_EQ(test::http_get(port, "/", "X-Seconds: 290\r\n").body, "2");
  EXPECT_EQ(test::http_get(port, "/", "X-Seconds: 5000\r\n").body, "9");
}

TEST(RouteProtocol, ARefusalIsWordedByTheRoute) {
  const test::LogLines log;
  test::HttpServer server({.max_requests_in_flight = 0});
  server.get("/", test::echo, test::echo_options());
  const test::HttpReply reply = test::http_get(server.start(), "/");
  EXPECT_EQ(reply.status, 200);
  EXPECT_EQ(reply.headers.get("X-Refused"), "503");
}

TEST(Http1, AnAbsoluteTargetNamesTheHostAndExpectIsAList) {
  test::HttpServer server;
  server.post("/",
              [](const Request& request, Page& page) { page.html("{}", request.header("Host")); });
  HttpClient client(server.start());
  client.send(
      "POST http://shop.example:81/?q HTTP/1.1\r\nHost: other\r\nExpect: x\r\n"
      "expect: y, 100-Continue\r\nContent-Length: 1\r\n\r\n");
  EXPECT_EQ(client.read_reply().status, 100);
  client.send("x");
  EXPECT_EQ(client.read_reply().body, "shop.example:81");
}

}  // namespace
}  // namespace fanout::web
