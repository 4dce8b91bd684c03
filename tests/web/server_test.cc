#include "fanout/web/server.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <set>

#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/promise.h"
#include "tests/web/support/http.h"

namespace fanout::web {
namespace {

using namespace std::chrono_literals;
using test::http_get;
using test::HttpClient;
using test::HttpReply;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class Serving : public ::testing::Test {
 protected:
  // "/" is a whole page. "/gated" sends "shell", waits for the gate, and sends "rest" or fails.
  int start(const ServerOptions& options = {}, Handler other = {}) {
    server_.emplace(options);
    server_->get(
        "/", [](const Request& request, Page& page) { page.html("hello{}", request.query("n")); });
    server_->post("/", [](const Request& request, Page& page) { page.html("{}", request.body()); });
    const auto gated = [this](const Request& request, Page& page) {
      page.html("shell");
      try {
        gate_.proxy().wait();
      } catch (const Cancelled&) {
        ending_.set_value("cancelled");
        throw;
      }
      if (request.query("fail") == "1") throw std::runtime_error("secret");
      page.html("rest");
      ending_.set_value("finished");
    };
    server_->get("/gated", gated);
    server_->post("/gated", gated);
    if (other) server_->get("/other", std::move(other));
    return server_->start();
  }

  test::LogLines log_;
  Promise<void> gate_;
  Promise<std::string> ending_;
  std::optional<test::HttpServer> server_;
};

TEST_F(Serving, TheShellReachesTheSocketWhileThePageWaitsCompressedOrNot) {
  const int port = start();
  HttpClient plain(port);
  HttpClient browser(port);
  plain.get("/gated");
  browser.get("/gated", "Accept-Encoding: gzip, deflate, br, zstd\r\n");
  EXPECT_FALSE(plain.read_until("shell").complete);
  EXPECT_EQ(browser.read_until("shell").headers.get("Content-Encoding"), "gzip");
  gate_.set_value();
  for (HttpClient* client : {&plain, &browser}) {
    const HttpReply reply = client->read_reply();
    EXPECT_TRUE(reply.complete);
    EXPECT_EQ(reply.body, "shellrest");
  }
}

TEST_F(Serving, AnswersPipelinedRequestsInOrderOnOneConnection) {
  HttpClient client(start());
  client.get("/gated");
  std::string requests;
  for (int n = 0; n < 2000; ++n) {
    requests += "GET /?n=" + std::to_string(n) + " HTTP/1.1\r\nHost: x\r\n\r\n";
  }
  client.send(requests);
  client.read_until("shell");
  gate_.set_value();
  EXPECT_EQ(client.read_reply().body, "shellrest");
  for (int n = 0; n < 2000; ++n) ASSERT_EQ(client.read_reply().body, "hello" + std::to_string(n));
  client.get("/", "Connection: close\r\n");
  EXPECT_THAT(client.read_rest(), EndsWith("Connection: close\r\n\r\nhello"));
}

TEST_F(Serving, HeadSendsNoBodyBytesNotEvenATerminator) {
  HttpClient client(start({}, [](const Request&, Page& page) {
    page.html("a");
    yield();
    page.html("b");
  }));
  client.send("HEAD /other HTTP/1.1\r\nHost: x\r\n\r\n");
  client.send("HEAD / HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n");
  const std::string wire = client.read_rest();
  EXPECT_EQ(wire.substr(wire.find("\r\n\r\n"), 19), "\r\n\r\nHTTP/1.1 200 OK");
  EXPECT_THAT(wire, EndsWith("Content-Length: 5\r\nConnection: close\r\n\r\n"));
}

TEST_F(Serving, Http10GetsNoChunks) {
  HttpClient client(start());
  client.send("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
  EXPECT_EQ(client.read_reply().headers.get("Connection"), "keep-alive");
  client.send("GET /gated HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
  client.read_until("shell");
  gate_.set_value();
  EXPECT_THAT(client.read_rest(), AllOf(EndsWith("\r\n\r\nshellrest"), Not(HasSubstr("chunked"))));
}

TEST_F(Serving, AFailureAfterTheFirstByteCutsTheResponseVisibly) {
  const int port = start();
  HttpClient chunked(port);
  HttpClient old(port);
  chunked.get("/gated?fail=1");
  old.send("GET /gated?fail=1 HTTP/1.0\r\n\r\n");
  chunked.read_until("shell");
  old.read_until("shell");
  gate_.set_value();
  EXPECT_THAT(chunked.read_rest(),
              AllOf(HasSubstr("5\r\nshell\r\n"), EndsWith("incomplete.</p>\r\n")));
  EXPECT_FALSE(old.read_reply().complete);
  EXPECT_TRUE(old.was_reset());
  EXPECT_EQ(server_->stats().failures, 2);
  EXPECT_THAT(log_.lines(), ElementsAre(HasSubstr("secret"), HasSubstr("secret")));
}

// Such a body ends where its connection does, so only a reset says that it was cut.
TEST_F(Serving, AShutdownCutsAnHttp10ResponseVisibly) {
  HttpClient client(start());
  client.send("GET /gated HTTP/1.0\r\n\r\n");
  client.read_until("shell");
  server_->shutdown(0s);
  client.read_rest();
  EXPECT_TRUE(client.was_reset());
}

TEST_F(Serving, AWriteTimeoutCutsAnHttp10ResponseVisibly) {
  HttpClient client(start({.write_timeout = 100ms}, [&](const Request&, Page& page) {
    const std::string row(100'000, 'x');
    try {
      while (true) page.html("{}", row);
    } catch (const Cancelled&) {
      ending_.set_value("cancelled");
    }
  }));
  client.send("GET /other HTTP/1.0\r\n\r\n");
  EXPECT_EQ(*ending_.proxy(), "cancelled");
  client.read_rest();
  EXPECT_TRUE(client.was_reset());
}

TEST_F(Serving, AGetIsCancelledWhenTheBrowserLeavesAndThatIsNoFailure) {
  HttpClient client(start());
  client.get("/gated");
  client.read_until("shell");
  client.close();
  EXPECT_EQ(*ending_.proxy(), "cancelled");
  EXPECT_EQ(http_get(server_->port(), "/").body, "hello");
  EXPECT_EQ(server_->stats().failures, 0);
  EXPECT_THAT(log_.lines(), IsEmpty());
}

TEST_F(Serving, APostRunsToItsEndWhenTheBrowserLeaves) {
  HttpClient client(start());
  client.post("/gated", "");
  client.read_until("shell");
  client.close();
  EXPECT_EQ(http_get(server_->port(), "/").body, "hello");  // By now the server has noticed.
  gate_.set_value();
  EXPECT_EQ(*ending_.proxy(), "finished");
}

TEST_F(Serving, AStalledReaderSuspendsRenderingUntilTheWriteDeadline) {
  std::atomic<std::size_t> written = 0;
  HttpClient client(start({.write_timeout = 200ms}, [&](const Request&, Page& page) {
    const std::string row(1000, 'x');
    try {
      for (; written < 1'000'000'000; written += row.size()) page.html("{}", row);
      ending_.set_value("finished");
    } catch (const Cancelled&) {
      ending_.set_value("cancelled");
    }
  }));
  client.get("/other");
  EXPECT_EQ(*ending_.proxy(), "cancelled");
  // All but half a megabyte of it was in the kernel's buffers.
  EXPECT_LT(written, client.read_rest().size() + 600'000);
}

// The kernel's buffer is so large that, at this pace, it wakes the server less often than the
// timeout. A busy machine may hold the client up too, and then the server is right to cut it.
TEST_F(Serving, ASlowButSteadyReaderIsNotCut) {
  constexpr auto kTimeout = 400ms;
  const std::string row(100'000, 'x');
  const int port = start({.write_timeout = kTimeout}, [&](const Request&, Page& page) {
    for (int i = 0; i < 80; ++i) page.html("{}", row);
  });
  HttpClient client(port);
  client.limit_receive_buffer(64 * 1024);
  client.get("/other", "Connection: close\r\n");
  Duration longest_pause{};
  for (int i = 0; i < 100; ++i) {
    const TimePoint before = now();
    client.read_some(10'000);
    sleep(10ms);
    longest_pause = std::max(longest_pause, now() - before);
  }
  const bool is_whole = client.read_rest().ends_with("\r\n0\r\n\r\n");
  if (!is_whole && longest_pause > kTimeout / 2) GTEST_SKIP() << "the client was not steady";
  EXPECT_TRUE(is_whole);
}

TEST_F(Serving, ABlankLineAfterAPostBeginsNoRequest) {
  HttpClient client(start({.idle_timeout = 500ms, .read_timeout = 1ms}));
  client.send("POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 3\r\n\r\ntea\r\n");
  EXPECT_EQ(client.read_reply().body, "tea");
  EXPECT_EQ(client.read_rest(), "");
}

TEST_F(Serving, AReaderThatKeepsUpGetsAllOfALargePage) {
  const std::string row(100'000, 'x');
  const int port = start({}, [&](const Request&, Page& page) {
    for (int i = 0; i < 120; ++i) page.html("{}", row);
  });
  const HttpReply reply = http_get(port, "/other");
  EXPECT_TRUE(reply.complete);
  EXPECT_EQ(reply.body.size(), 12'000'000);
}

TEST_F(Serving, ReadsALargeBodyAfterSayingContinue) {
  HttpClient client(start());
  client.send(
      "POST / HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 1048576\r\n\r\n");
  EXPECT_EQ(client.read_reply().status, 100);
  const std::string body(1 << 20, 'b');
  client.send(body);
  EXPECT_TRUE(client.read_reply().body == body);
}

TEST_F(Serving, RefusesWhatIsTooLargeOrMalformedAndSaysWhy) {
  const int port = start();
  EXPECT_EQ(http_get(port, "/", "A: " + std::string(32'000, 'a') + "\r\n").status, 200);
  EXPECT_EQ(http_get(port, "/", "A: " + std::string(33'000, 'a') + "\r\n").status, 431);
  EXPECT_EQ(http_get(port, "/", "No colon\r\n").status, 400);
  HttpClient client(port);
  client.post("/", std::string(3'000'000, 'b'));
  const HttpReply reply = client.read_reply();
  EXPECT_EQ(reply.status, 413);
  EXPECT_THAT(reply.body, HasSubstr("over 1048576 bytes"));
}

TEST_F(Serving, ClosesAnIdleConnection) {
  EXPECT_EQ(HttpClient(start({.idle_timeout = 10ms})).read_rest(), "");
}

TEST_F(Serving, RefusesARequestThatTricklesIn) {
  HttpClient client(start({.read_timeout = 10ms}));
  client.send("GET / HTTP/1.1\r\nHo");
  EXPECT_EQ(client.read_reply().status, 408);
}

TEST_F(Serving, AnswersBusyPastTheLimitOfRequestsInFlight) {
  const int port = start({.max_requests_in_flight = 1});
  HttpClient first(port);
  first.get("/gated");
  first.read_until("shell");
  EXPECT_EQ(http_get(port, "/").status, 503);
  gate_.set_value();
  first.read_reply();
  EXPECT_EQ(http_get(port, "/").status, 200);
}

TEST_F(Serving, SpreadsConnectionsOverItsLoops) {
  const int port = start({.threads = 3}, [](const Request&, Page& page) {
    page.html("{}", std::this_thread::get_id());
  });
  std::set<std::string> threads;
  // A loop that the machine holds up is passed over for a while.
  for (int i = 0; i < 6000 && threads.size() < 3; ++i)
    threads.insert(http_get(port, "/other").body);
  EXPECT_EQ(threads.size(), 3);
}

TEST_F(Serving, SaysWhichAddressItCannotListenOn) {
  const int port = start();
  EXPECT_THAT([&] { Server({.port = port}); },
              ::testing::ThrowsMessage<std::system_error>(
                  HasSubstr("cannot listen on 127.0.0.1:" + std::to_string(port))));
}

TEST_F(Serving, ShutdownFinishesRequestsAndSpawnedWork) {
  const Promise<void> spawned_gate;
  std::atomic<bool> spawned_finished = false;
  const int port = start({.threads = 2}, [&](const Request&, Page&) {
    spawn([&] { spawned_gate.proxy().wait(), spawned_finished = true; });
  });
  http_get(port, "/other");
  HttpClient waiting(port);
  HttpClient half_sent(port);
  HttpClient idle(port);
  waiting.get("/gated");
  half_sent.send("GET / HTTP/1.1\r\n");
  waiting.read_until("shell");

  server_->shutdown(1h);
  EXPECT_EQ(idle.read_rest(), "");
  EXPECT_THROW(HttpClient{port}, std::system_error);
  half_sent.send("Host: x\r\n\r\n");
  EXPECT_THAT(half_sent.read_rest(), EndsWith("Connection: close\r\n\r\nhello"));
  gate_.set_value();
  EXPECT_TRUE(waiting.read_reply().complete);
  waiting.close();
  half_sent.close();
  spawned_gate.set_value();
  server_->join();
  EXPECT_TRUE(spawned_finished);
}

TEST_F(Serving, ShutdownCancelsWhatOutlastsItsGrace) {
  HttpClient client(start());
  client.post("/gated", "");
  client.read_until("shell");
  server_->shutdown(1h);
  server_->shutdown(10ms);
  server_->join();
  EXPECT_EQ(*ending_.proxy(), "cancelled");
  EXPECT_FALSE(client.read_reply().complete);
}

}  // namespace
}  // namespace fanout::web
