// The native transport's connections against a scripted peer, in virtual time.

#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <optional>
#include <vector>

#include "tests/client/http2/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Calls = std::vector<Proxy<Text>>;

// Virtual time moves only once the loop has done all that it can.
void settle() { sleep(1ns); }

Settings stream_limit(std::uint32_t streams) {
  return {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, streams}};
}

struct ListResolver : Resolver {
  std::vector<std::string> resolve(const std::string& /*name*/) override { return targets; }
  std::vector<std::string> targets;
};

class ConnectionTest : public ScriptedPeerTest {
 protected:
  // Runs `script` with a service made of `options`.
  void with(ServiceOptions options, const std::function<void()>& script) {
    options.security = Plaintext{};
    with_service(options, script);
  }

  Calls start_numbered(int count) const {
    Calls calls;
    for (int i = 0; i < count; ++i) calls.push_back(start(std::to_string(i)));
    return calls;
  }

  static void expect_echoed(const Calls& calls) {
    for (std::size_t i = 0; i < calls.size(); ++i)
      EXPECT_EQ(result_of(calls[i]), std::to_string(i));
  }

  void expect_new_connection_works() {
    const auto call = start("next");
    peer_->accept().echo();
    EXPECT_EQ(result_of(call), "next");
  }
};

TEST_F(ConnectionTest, DeadlineResetsTheStream) {
  with({}, [&] {
    const auto call = start("a", {.timeout = 50ms});
    PeerConnection& connection = peer_->accept();
    EXPECT_EQ(connection.request().field("grpc-timeout"), "50m");
    connection.send(reply_headers(1) + data(1, message("a")));
    EXPECT_TRUE(ends_with(call.status(), Code::kDeadlineExceeded));
    EXPECT_EQ(elapsed(), 50);
    EXPECT_EQ(connection.take(NGHTTP2_RST_STREAM, 1).payload, big_endian(NGHTTP2_CANCEL, 4));
  });
}

TEST_F(ConnectionTest, ReplyThatStopsAtAnyByteNeverSucceeds) {
  with({.ejection = {}}, [&] {
    const std::string whole = reply(1, "a");
    for (std::size_t size = 0; size < whole.size(); ++size) {
      const auto call = start("a", {.timeout = 1s});
      PeerConnection& connection = peer_->accept();
      connection.request();
      connection.send(whole.substr(0, size));
      if (size % 2 == 0) connection.close();
      EXPECT_TRUE(
          ends_with(call.status(), size % 2 == 0 ? Code::kUnavailable : Code::kDeadlineExceeded))
          << size;
      EXPECT_TRUE(maybe_executed(call));
      connection.close();
      settle();
    }
  });
}

TEST_F(ConnectionTest, BytesMayArriveOneByOne) {
  with({}, [&] {
    const auto call = start("a");
    PeerConnection& connection = peer_->accept();
    connection.request();
    for (const char byte : reply_headers(1) + padded_data(1, message("a"), 9) + reply_trailers(1)) {
      connection.send({&byte, 1});
      settle();
    }
    EXPECT_EQ(result_of(call), "a");
  });
}

TEST_F(ConnectionTest, BrokenHttp2FailsItsCallsAtOnceAndTheNextReconnects) {
  with({}, [&] {
    for (const std::string& bytes :
         {data(0, "x"), data(1, "before the headers"), reply(99, "x"),
          frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, 1, "\xff\x7f"),
          frame(NGHTTP2_CONTINUATION, 0, 1, ""), frame(NGHTTP2_PING, 0, 0, "short"),
          frame(NGHTTP2_DATA, NGHTTP2_FLAG_PADDED, 1, "\x7f!"), window_update(0, INT32_MAX),
          settings({{NGHTTP2_SETTINGS_MAX_FRAME_SIZE, 1}}), std::string(100, '\xff')}) {
      const auto call = start("a");
      PeerConnection& connection = peer_->accept();
      connection.request();
      connection.send(bytes);
      EXPECT_TRUE(ends_with(call.status(), Code::kUnavailable)) << testing::PrintToString(bytes);
      EXPECT_TRUE(connection.closed_by_client());
    }
    expect_new_connection_works();
    EXPECT_EQ(elapsed(), 0);
  });
}

TEST_F(ConnectionTest, ServerOfAnotherProtocolIsNamed) {
  with({}, [&] {
    for (const auto& [greeting, words] : Fields{{"HTTP/1.1 400 Bad Request\r\n\r\n", "HTTP/1"},
                                                {"SSH-2.0-OpenSSH_9.2\r\n", "cannot connect"}}) {
      const auto call = start("a");
      peer_->accept_silently().send(greeting);
      EXPECT_TRUE(ends_with(call.status(), Code::kUnavailable, words));
      EXPECT_FALSE(maybe_executed(call));
      sleep(1s);
    }
  });
}

TEST_F(ConnectionTest, GoawayLetsEarlierCallsFinishAndResendsTheRest) {
  with({}, [&] {
    Calls calls = start_numbered(3);
    PeerConnection& old = peer_->accept();
    for (int i = 0; i < 3; ++i) old.request();
    old.send(goaway(INT32_MAX));
    settle();
    calls.push_back(start("3"));
    PeerConnection& fresh = peer_->accept();
    EXPECT_EQ(fresh.echo(), message("3"));
    old.send(goaway(3));
    EXPECT_EQ(fresh.echo(), message("2"));
    old.send(reply(3, "1") + reply(1, "0"));
    expect_echoed(calls);
    settle();
    EXPECT_EQ(old.count(NGHTTP2_HEADERS) + fresh.count(NGHTTP2_HEADERS), 0);
    EXPECT_TRUE(old.closed_by_client());
  });
}

TEST_F(ConnectionTest, GoawayThenCloseResendsOnlyWhatNeverRan) {
  with({}, [&] {
    const Calls calls = start_numbered(2);
    PeerConnection& old = peer_->accept();
    for (int i = 0; i < 2; ++i) old.request();
    old.send(goaway(1, NGHTTP2_INTERNAL_ERROR, "out of memory"));
    old.close();
    EXPECT_EQ(peer_->accept().echo(), message("1"));
    EXPECT_TRUE(ends_with(calls[0].status(), Code::kUnavailable, "out of memory"));
    EXPECT_TRUE(maybe_executed(calls[0]));
    EXPECT_EQ(result_of(calls[1]), "1");
  });
}

TEST_F(ConnectionTest, ServerThatAlwaysPassesACallOverFailsIt) {
  with({}, [&] {
    const auto call = start("a");
    for (int i = 0; i < 100 && !call.ready(); ++i) {
      PeerConnection& connection = peer_->accept();
      connection.request();
      connection.send(goaway(0));
      settle();
    }
    EXPECT_TRUE(ends_with(call.status(), Code::kUnavailable));
    EXPECT_FALSE(maybe_executed(call));
  });
}

TEST_F(ConnectionTest, RefusedStreamIsResentOnce) {
  with({}, [&] {
    PeerConnection& connection = connect();
    const auto refuse = [&] {
      connection.send(rst_stream(connection.request().stream, NGHTTP2_REFUSED_STREAM));
    };
    const auto once = start("a");
    refuse();
    connection.echo();
    EXPECT_EQ(result_of(once), "a");

    const auto twice = start("b");
    refuse();
    refuse();
    EXPECT_TRUE(ends_with(twice.status(), Code::kUnavailable, "REFUSED_STREAM"));
    EXPECT_FALSE(maybe_executed(twice));
  });
}

TEST_F(ConnectionTest, LostConnectionRepeatsOnlyWhatIsSafeToRepeat) {
  with({}, [&] {
    PeerConnection& lost = connect(stream_limit(2));
    const auto write = start("write");
    const auto read = service_->async(kEcho.no_side_effects(), text("read"));
    for (int i = 0; i < 2; ++i) lost.request();
    lost.close();
    EXPECT_TRUE(ends_with(write.status(), Code::kUnavailable, "the connection was lost"));
    EXPECT_TRUE(maybe_executed(write));
    sleep(20ms);
    PeerConnection& fresh = peer_->accept();
    const Request again = fresh.request();
    EXPECT_EQ(again.body, message("read"));
    EXPECT_EQ(again.field("grpc-previous-rpc-attempts"), "1");
    fresh.send(reply(again.stream, "read"));
    EXPECT_EQ(result_of(read), "read");
  });
}

TEST_F(ConnectionTest, QueuedCallSurvivesALostConnection) {
  with({.max_connections = 1}, [&] {
    const Calls calls = start_numbered(2);
    PeerConnection& lost = peer_->accept(stream_limit(1));
    lost.request();
    lost.close();
    peer_->accept().echo();
    EXPECT_TRUE(ends_with(calls[0].status(), Code::kUnavailable));
    EXPECT_EQ(result_of(calls[1]), "1");
  });
}

TEST_F(ConnectionTest, StreamLimitOpensMoreConnectionsThenQueuesThenRefuses) {
  with({.max_queued_calls = 3, .max_connections = 2}, [&] {
    PeerConnection& first = connect(stream_limit(2));
    Calls calls = start_numbered(4);
    PeerConnection& second = peer_->accept(stream_limit(2));
    settle();
    for (const char* value : {"4", "5", "6"}) calls.push_back(start(value));
    const auto excess = start("7");
    EXPECT_TRUE(ends_with(excess.status(), Code::kResourceExhausted, "max_queued_calls"));
    EXPECT_FALSE(maybe_executed(excess));
    settle();
    EXPECT_EQ(first.count(NGHTTP2_HEADERS), 2);
    EXPECT_EQ(second.count(NGHTTP2_HEADERS), 2);
    EXPECT_FALSE(peer_->called());
    for (int i = 0; i < 5; ++i) first.echo();
    for (int i = 0; i < 2; ++i) second.echo();
    expect_echoed(calls);
  });
}

TEST_F(ConnectionTest, StreamLimitMayChange) {
  with({.max_connections = 1}, [&] {
    PeerConnection& connection = connect(stream_limit(0));
    const Calls calls = start_numbered(10);
    settle();
    EXPECT_EQ(connection.count(NGHTTP2_HEADERS), 0);
    connection.send(settings(stream_limit(1)));
    for (int i = 0; i < 10; ++i) {
      settle();
      EXPECT_EQ(connection.count(NGHTTP2_HEADERS), 1);
      connection.echo();
    }
    expect_echoed(calls);
  });
}

TEST_F(ConnectionTest, CallThatEndsInTheQueueNeverReachesTheServer) {
  with({.max_connections = 1}, [&] {
    PeerConnection& connection = connect(stream_limit(1));
    const auto first = start("first");
    const auto expired = start("expired", {.timeout = 10ms});
    (void)service_->async(kEcho.no_side_effects(), text("dropped"));
    const auto last = start("last");
    EXPECT_TRUE(ends_with(expired.status(), Code::kDeadlineExceeded));
    EXPECT_FALSE(maybe_executed(expired));
    EXPECT_EQ(connection.echo(), message("first"));
    EXPECT_EQ(connection.echo(), message("last"));
    EXPECT_TRUE(first.ok() && last.ok());
  });
}

TEST_F(ConnectionTest, ConnectionIsReplacedAfterItsShareOfCalls) {
  with({.max_calls_per_connection = 2}, [&] {
    const Calls calls = start_numbered(6);
    for (int i = 0; i < 3; ++i) {
      PeerConnection& connection = peer_->accept();
      connection.echo();
      connection.echo();
      settle();
      EXPECT_EQ(connection.count(NGHTTP2_HEADERS), 0);
      EXPECT_TRUE(connection.closed_by_client());
    }
    expect_echoed(calls);
  });
}

TEST_F(ConnectionTest, RequestKeepsToTheServersWindowAndStopsAtAnEarlyReply) {
  with({}, [&] {
    const auto call = start(std::string(100, 'x'));
    PeerConnection& connection = peer_->accept({{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 3}});
    std::string body = connection.take(NGHTTP2_DATA).payload;
    connection.send(window_update(1, 10));
    body += connection.take(NGHTTP2_DATA).payload;
    EXPECT_EQ(body, message(std::string(100, 'x')).substr(0, 13));
    connection.send(trailers_only(1, {{"grpc-status", "7"}}));
    EXPECT_TRUE(ends_with(call.status(), Code::kPermissionDenied));
    EXPECT_EQ(connection.take(NGHTTP2_RST_STREAM).stream, 1);
  });
}

TEST_F(ConnectionTest, SlowReaderHoldsBackItsSenderAndNoOtherCall) {
  with({}, [&] {
    auto stream = service_->stream(kWatch, text(""));
    PeerConnection& connection = peer_->accept();
    connection.send(reply_headers(connection.request().stream));
    const std::string each = message(std::string(10'000, 'x'));
    const auto size = std::ssize(each);
    int sent = 0;
    for (; sent < 1000 && (sent + 1) * size <= connection.granted(1); ++sent, settle()) {
      connection.send(data(1, each));
    }
    EXPECT_LT(sent, 1000);

    const auto other = start("a");
    connection.echo();
    EXPECT_EQ(result_of(other), "a");
    for (int i = 0; i < sent; ++i) ASSERT_TRUE(stream.read());
    settle();
    EXPECT_GT(connection.granted(1), (sent + 1) * size);
  });
}

TEST_F(ConnectionTest, PaddingIsGivenBackToTheWindow) {
  with({}, [&] {
    const auto call = start("a");
    PeerConnection& connection = peer_->accept();
    connection.send(reply_headers(connection.request().stream));
    std::string burst;
    for (int i = 0; i < 256; ++i) burst += padded_data(1, "", 255);
    for (std::int64_t used = 1 << 16; used < 8 << 20; used += 1 << 16, settle()) {
      ASSERT_LE(used, connection.granted(1));
      connection.send(burst);
    }
    connection.send(data(1, message("a")) + reply_trailers(1));
    EXPECT_EQ(result_of(call), "a");
  });
}

TEST_F(ConnectionTest, PeerThatStopsReadingDelaysNoDeadlineAndCostsLittleMemory) {
  with({}, [&] {
    PeerConnection& connection = connect();
    const auto allocated = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
    const std::size_t before = allocated();
    for (int round = 1; round <= 20; ++round) {
      Calls calls;
      for (int i = 0; i < 50; ++i)
        calls.push_back(start(std::string(100'000, 'x'), {.timeout = 100ms}));
      for (const auto& call : calls) EXPECT_TRUE(ends_with(call.status(), Code::kDeadlineExceeded));
      EXPECT_EQ(elapsed(), round * 100);
    }
    // Of the 100 MB that were asked to be sent.
    EXPECT_LT(allocated(), before + 10'000'000);
    for (std::size_t seen = 0; std::exchange(seen, connection.bytes_received()) != seen;) settle();
    EXPECT_LT(connection.bytes_received(), 10'000'000U);
    EXPECT_EQ(connection.count(NGHTTP2_RST_STREAM), connection.count(NGHTTP2_HEADERS));
  });
}

TEST_F(ConnectionTest, DefaultKeepalivePingsNoMoreThanAStockServerAllows) {
  with({}, [&] {
    PeerConnection& connection = connect();
    sleep(1h);
    EXPECT_EQ(connection.count(NGHTTP2_PING), 0);

    auto stream = service_->stream(kWatch, text(""));
    TimePoint last = now();
    int pings = 0;
    for (const TimePoint end = now() + 1h; now() < end; sleep(10s)) {
      if (connection.count(NGHTTP2_PING) == 0) continue;
      EXPECT_GE(now() - std::exchange(last, now()), 5min);
      connection.send(
          frame(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, connection.take(NGHTTP2_PING).payload));
      ++pings;
    }
    EXPECT_GE(pings, 6);
    EXPECT_FALSE(connection.closed_by_client());
  });
}

TEST_F(ConnectionTest, UnansweredPingEndsTheConnection) {
  with({.keepalive_interval = 10s, .keepalive_timeout = 1s}, [&] {
    PeerConnection& connection = connect();
    auto stream = service_->stream(kWatch, text(""));
    EXPECT_TRUE(ends_with(stream.status(), Code::kUnavailable, "keepalive_timeout"));
    EXPECT_EQ(elapsed(), 11'000);
    EXPECT_EQ(connection.count(NGHTTP2_PING), 1);
    expect_new_connection_works();
  });
}

TEST_F(ConnectionTest, TooManyPingsDoublesTheInterval) {
  with({.keepalive_interval = 10s}, [&] {
    for (const auto interval : {10s, 20s, 40s}) {
      PeerConnection& connection = connect();
      settle();
      connection.bytes_received();  // Acknowledges SETTINGS now, so that silence follows.
      settle();
      auto stream = service_->stream(kWatch, text(""));
      sleep(interval - 1ms);
      EXPECT_EQ(connection.count(NGHTTP2_PING), 0);
      sleep(2ms);
      EXPECT_EQ(connection.count(NGHTTP2_PING), 1);
      connection.send(goaway(1, NGHTTP2_ENHANCE_YOUR_CALM, "too_many_pings"));
      connection.close();
      EXPECT_TRUE(ends_with(stream.status(), Code::kUnavailable, "too_many_pings"));
    }
  });
}

TEST_F(ConnectionTest, KernelGivesUpOnUnacknowledgedDataAfterKeepaliveTimeout) {
  peer_.emplace(Peer::Kind::kTcp);
  Loop().run([&] {
    service_.emplace(peer_->target(),
                     ServiceOptions{.security = Plaintext{}, .keepalive_timeout = 7s});
    int milliseconds = 0;
    socklen_t size = sizeof(milliseconds);
    getsockopt(connect().client_socket(), IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, &size);
    EXPECT_EQ(milliseconds, 7000);
  });
}

TEST_F(ConnectionTest, AddressesAreTriedAQuarterSecondApart) {
  Peer second;
  Peer third;
  const auto resolver = std::make_shared<ListResolver>();
  resolver->targets = {peer_->target(), second.target(), third.target()};
  with({.resolver = resolver}, [&] {
    const auto call = start("a");
    sleep(1ms);
    for (int tried = 1; tried <= 2; ++tried, sleep(2ms)) {
      EXPECT_EQ(peer_->called() + second.called() + third.called(), tried);
      sleep(248ms);
      EXPECT_EQ(peer_->called() + second.called() + third.called(), tried);
    }
    third.accept().echo();
    EXPECT_EQ(result_of(call), "a");
  });
}

TEST_F(ConnectionTest, CallsFailFastWithTheCauseOnceEveryAddressHasFailed) {
  const Peer refusing(Peer::Kind::kRefusing);
  const auto resolver = std::make_shared<ListResolver>();
  resolver->targets = {refusing.target(), peer_->target()};
  with({.resolver = resolver}, [&] {
    const auto call = start("a");
    peer_->accept_silently().close();
    EXPECT_TRUE(ends_with(call.status(), Code::kUnavailable, "Connection refused"));
    EXPECT_FALSE(maybe_executed(call));
    EXPECT_TRUE(ends_with(start("b").status(), Code::kUnavailable, "none of 2 addresses"));
    EXPECT_EQ(elapsed(), 0);
  });
}

TEST_F(ConnectionTest, SilentServerIsGivenUpAfterConnectTimeout) {
  with({.connect_timeout = 2s}, [&] {
    EXPECT_TRUE(ends_with(start("a").status(), Code::kUnavailable, "connect_timeout"));
    EXPECT_EQ(elapsed(), 2000);
  });
}

TEST_F(ConnectionTest, WaitForReadyOutlastsAnOutageOrNamesIt) {
  peer_.emplace(Peer::Kind::kRefusing);
  with({.calls = {.wait_for_ready = true}}, [&] {
    const auto patient = start("a", {.timeout = 1min});
    EXPECT_TRUE(ends_with(start("b", {.timeout = 30s}).status(), Code::kDeadlineExceeded,
                          "Connection refused"));
    peer_->listen();
    sleep(2401ms);
    peer_->accept().echo();
    EXPECT_EQ(result_of(patient), "a");
  });
}

TEST_F(ConnectionTest, ReconnectionBacksOffAlsoFromAServerThatGreetsAndLeaves) {
  with({.max_connections = 1}, [&] {
    const auto call = start("a", {.timeout = 1min, .wait_for_ready = true});
    double pause = 100;
    for (int i = 0; i < 10; ++i, pause = std::min(pause * 1.6, 2000.0)) {
      PeerConnection& connection = peer_->accept_silently();
      if (i % 2 == 1) connection.send(settings({}) + goaway(0));
      connection.close();
      const int failed_at = elapsed();
      while (!peer_->called() && !call.ready()) sleep(1ms);
      EXPECT_NEAR(elapsed() - failed_at, pause, (pause * 0.2) + 2) << i;
    }
    peer_->accept().echo();
    EXPECT_EQ(result_of(call), "a");
  });
}

}  // namespace
}  // namespace fanout::test
