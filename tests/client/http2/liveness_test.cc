// Dead and doubtful connections, and calls that must not harm their neighbours, against a scripted
// peer in virtual time.

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <optional>
#include <random>
#include <vector>

#include "fanout/client/reply.h"
#include "fanout/loop/coroutine_dump.h"
#include "fanout/loop/event.h"
#include "fanout/loop/scope.h"
#include "fanout/net/http2/header_filter.h"
#include "fanout/proxy/task.h"
#include "tests/client/http2/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Calls = std::vector<Proxy<Text>>;

constexpr Method<Text, Text, CallShape::kClientStream> kUpload{"/test.Peer/Upload"};

// Virtual time moves only once the loop has done all that it can.
void settle() { sleep(1us); }

void answer_ping(PeerConnection& connection) {
  connection.send(frame(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, connection.take(NGHTTP2_PING).payload));
}

class PeerTest : public ScriptedPeerTest {
 protected:
  void with(ServiceOptions options, const std::function<void()>& script) {
    options.security = Plaintext{.allow_credentials = true};
    options.ejection = {};
    with_service(options, script);
  }

  // The peer has nothing more to say when this returns.
  PeerConnection& connect(const Settings& values = {}) {
    PeerConnection& connection = ScriptedPeerTest::connect(values);
    settle();
    connection.bytes_received();  // Acknowledges the SETTINGS.
    settle();
    return connection;
  }

  void time_out(Duration timeout) {
    EXPECT_TRUE(ends_with(start("lost", {.timeout = timeout}).status(), Code::kDeadlineExceeded));
    settle();
  }
};

using KeepaliveTest = PeerTest;

TEST_F(KeepaliveTest, SilenceCountsFromTheLastByteRead) {
  with({.keepalive_interval = 10s}, [&] {
    PeerConnection& connection = connect();
    auto stream = service_->stream(kWatch, text(""));
    sleep(1s);
    connection.send(reply_headers(1));
    sleep(9999ms);
    EXPECT_EQ(connection.count(NGHTTP2_PING), 0);
    sleep(2ms);
    EXPECT_EQ(connection.count(NGHTTP2_PING), 1);
  });
}

TEST_F(KeepaliveTest, CallAfterASilentIntervalIsFollowedByAPing) {
  with({.keepalive_interval = 10s}, [&] {
    PeerConnection& connection = connect();
    sleep(11s);
    EXPECT_EQ(connection.count(NGHTTP2_PING), 0);
    const auto call = start("a");
    settle();
    EXPECT_EQ(connection.count(NGHTTP2_PING), 1);
    connection.echo();
    EXPECT_EQ(result_of(call), "a");
  });
}

TEST_F(KeepaliveTest, ConnectionOnWhichCallsKeepTimingOutIsReplaced) {
  with({}, [&] {
    PeerConnection& dead = connect();
    time_out(100ms);
    sleep(3s);
    EXPECT_EQ(dead.count(NGHTTP2_PING), 0);
    time_out(100ms);
    EXPECT_EQ(dead.count(NGHTTP2_PING), 1);

    const auto write = start("saved");
    sleep(1100ms);
    peer_->accept().echo();
    EXPECT_EQ(result_of(write), "saved");
    EXPECT_EQ(dead.count(NGHTTP2_HEADERS), 2);
    EXPECT_TRUE(dead.closed_by_client());
  });
}

TEST_F(KeepaliveTest, OverduePingLeavesCallsInFlightTheirTime) {
  with({}, [&] {
    PeerConnection& slow = connect();
    const auto patient = start("patient", {.timeout = 1min});
    time_out(1s);
    time_out(1s);
    sleep(15s);
    slow.echo();
    EXPECT_EQ(result_of(patient), "patient");
  });
}

// A stock server closes a connection at the third ping that comes too soon, with no reply between.
TEST_F(KeepaliveTest, HungHandlersDrawNoMorePingsThanAStockServerAllows) {
  with({}, [&] {
    PeerConnection& connection = connect();
    int pings = 0;
    while (!connection.closed_by_client() && elapsed() < 120'000) {
      time_out(500ms);
      if (connection.count(NGHTTP2_PING) == 0) continue;
      answer_ping(connection);
      ++pings;
    }
    EXPECT_EQ(pings, 2);
    EXPECT_TRUE(connection.closed_by_client());
    EXPECT_GT(elapsed(), 40'000);
  });
}

TEST_F(KeepaliveTest, TimeoutsAmongRepliesDrawNoPing) {
  with({}, [&] {
    PeerConnection& connection = connect();
    for (int i = 0; i < 10; ++i) {
      time_out(2s);
      connection.request();
      const auto call = start("a");
      connection.echo();
      EXPECT_EQ(result_of(call), "a");
    }
    EXPECT_EQ(connection.count(NGHTTP2_PING), 0);
  });
}

TEST_F(KeepaliveTest, LongIdleConnectionIsTestedBeforeItIsUsed) {
  with({}, [&] {
    PeerConnection& connection = connect();
    for (int i = 0; i < 5; ++i) {
      sleep(4min);
      EXPECT_EQ(service_->state(), ConnectionState::kReady);
      const auto call = start("a");
      settle();
      EXPECT_EQ(connection.count(NGHTTP2_HEADERS), 0);
      answer_ping(connection);
      connection.echo();
      EXPECT_EQ(result_of(call), "a");
    }
  });
}

TEST_F(KeepaliveTest, ConnectionThatANatForgotCostsNoCall) {
  with({}, [&] {
    PeerConnection& forgotten = connect();
    sleep(4min);
    const auto write = start("a");
    sleep(1100ms);
    peer_->accept().echo();
    EXPECT_EQ(result_of(write), "a");
    EXPECT_EQ(forgotten.count(NGHTTP2_HEADERS), 0);
  });
}

TEST_F(KeepaliveTest, KernelProbesAQuietConnectionBeforeANatForgetsIt) {
  peer_.emplace(Peer::Kind::kTcp);
  Loop().run([&] {
    service_.emplace(peer_->target(), ServiceOptions{.security = Plaintext{}});
    const auto option = [socket = connect().client_socket()](int level, int name) {
      int value = 0;
      socklen_t size = sizeof(value);
      getsockopt(socket, level, name, &value, &size);
      return value;
    };
    EXPECT_EQ(option(SOL_SOCKET, SO_KEEPALIVE), 1);
    // One lost probe must not end the connection.
    EXPECT_LT(option(IPPROTO_TCP, TCP_KEEPIDLE) + (2 * option(IPPROTO_TCP, TCP_KEEPINTVL)),
              option(IPPROTO_TCP, TCP_USER_TIMEOUT) / 1000);
  });
}

using HeaderSizeTest = PeerTest;

TEST_F(HeaderSizeTest, RequestOverTheServersLimitFailsAloneAndUnsent) {
  with({}, [&] {
    PeerConnection& connection = connect({{NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, 8192}});
    const Metadata token{{"authorization", std::string(14'000, 't')}};
    const auto before = start("before");
    const Calls large = {
        start("a", {.metadata = token}),
        start("b", {.credentials = [&](std::string_view) { return Metadata(token); }})};
    const auto after = start("after");
    for (const auto& call : large) {
      EXPECT_TRUE(ends_with(call.status(), Code::kResourceExhausted, "request metadata of 14"));
      EXPECT_TRUE(contains(result_of(call), "SETTINGS_MAX_HEADER_LIST_SIZE (8192)"));
      EXPECT_FALSE(maybe_executed(call));
    }
    EXPECT_EQ(connection.count(NGHTTP2_HEADERS), 2);
    connection.echo();
    connection.echo();
    EXPECT_TRUE(before.ok() && after.ok());

    connection.send(settings({{NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, 16'000}}));
    settle();
    const auto allowed = start("a", {.metadata = token});
    connection.echo();
    EXPECT_EQ(result_of(allowed), "a");
  });
}

TEST_F(HeaderSizeTest, OurLimitIsAdvertised) {
  with({}, [&] { EXPECT_EQ(connect().setting(NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE), 65'536); });
  with({.methods = {{"test.Peer", {.max_metadata_bytes = 200'000}}}},
       [&] { EXPECT_EQ(connect().setting(NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE), 200'000); });
}

TEST_F(HeaderSizeTest, HugeErrorMessageFailsOnlyItsOwnCall) {
  with({}, [&] {
    PeerConnection& connection = connect();
    for (const std::size_t size : {20'000, 65'536, 65'537, 90'000, 2'000'000}) {
      const auto echoing = start("a");
      const auto neighbour = start("b");
      connection.send(trailers_only(
          connection.request().stream,
          {{"grpc-status", "3"}, {"grpc-message", std::string(size, '%')}, {"x-after", "1"}}));
      connection.echo();
      EXPECT_TRUE(ends_with(echoing.status(), Code::kResourceExhausted,
                            "of " + std::to_string(size).substr(0, 2)));
      EXPECT_TRUE(contains(result_of(echoing), "max_metadata_bytes (16384)"));
      EXPECT_EQ(result_of(neighbour), "b");
    }
  });
}

TEST_F(HeaderSizeTest, HeadersWithoutEndCloseTheConnectionAndNameTheSize) {
  with({}, [&] {
    PeerConnection& connection = connect();
    const auto call = start("a");
    connection.send(trailers_only(connection.request().stream,
                                  {{"grpc-message", std::string(5'000'000, 'x')}}));
    EXPECT_TRUE(ends_with(call.status(), Code::kUnavailable, "reply metadata of at least 4"));
  });
}

struct Filtered final : internal::HeaderFilter::Receiver {
  bool filtered(std::string_view bytes) override {
    output += bytes;
    return true;
  }
  void header_too_large(std::int32_t stream_id, std::size_t bytes) override {
    cuts.emplace_back(stream_id, bytes);
  }

  std::string output;
  std::vector<std::pair<int, std::size_t>> cuts;
};

TEST(HeaderFilter, GivesTheSameWhereverItsInputIsSplit) {
  const std::string before = reply(1, "a") + frame(NGHTTP2_PING, 0, 0, "12345678");
  const std::string after = data(5, "") + reply(5, std::string(70'000, 'b'));
  const std::string input =
      before + header_block(3, {{"a", "1"}, {"b", std::string(70'000, 'x')}, {"c", "3"}}) + after;
  const std::string expected =
      before + header_block(3, {{"a", "1"}, {"b", std::string(4223, 'x')}, {"c", "3"}}) + after;
  std::minstd_rand random(1);
  for (const std::size_t longest : {1, 2, 9, 10, 100, 20'000, 1'000'000}) {
    Filtered result;
    internal::HeaderFilter filter(result);
    for (std::string_view rest = input; !rest.empty();) {
      const std::string_view piece = rest.substr(0, 1 + (random() % longest));
      ASSERT_TRUE(filter.feed(piece).ok());
      rest.remove_prefix(piece.size());
    }
    EXPECT_TRUE(result.output == expected) << longest;
    EXPECT_EQ(result.cuts, (decltype(result.cuts){{3, 70'000}}));
  }
}

// A field that is too large for the table empties it, for the server and for us alike.
TEST_F(HeaderSizeTest, CuttingAHeaderKeepsTheTableOfHeadersInStep) {
  with({}, [&] {
    PeerConnection& connection = connect();
    const auto echoing = start("a");
    const auto neighbour = start("b");
    settle();
    const std::string huge = "\x40\x01k\x7f\x81\xff\x04" + std::string(81'920, 'x');
    const std::string entry = "\x40\x01k\x01v";
    connection.send(frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS, 1, "\x88" + huge + entry));
    EXPECT_TRUE(ends_with(echoing.status(), Code::kResourceExhausted, "81920"));
    const std::string status = std::string("\0\x0bgrpc-status\x01", 14) + "0";
    connection.send(
        reply_headers(3) + data(3, message("b")) +
        frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS | kEndStream, 3, status + "\xbe"));
    EXPECT_EQ(result_of(neighbour), "b");
    EXPECT_EQ(trailers(neighbour), (Metadata{{"k", "v"}}));
  });
}

// The peer decodes with nghttp2, which also insists on the announcements of a new table size.
TEST_F(HeaderSizeTest, RandomRequestHeadersArriveAsSentWhileTheTableSizeChanges) {
  with({.calls = {.max_metadata_bytes = 1 << 20}}, [&] {
    PeerConnection& connection = connect();
    std::minstd_rand random(7);
    const auto pick = [&](const std::vector<std::uint32_t>& choices) {
      return choices[random() % choices.size()];
    };
    for (int round = 0; round < 400; ++round) {
      for (int changes = round % 40 == 39 ? 2 : 0; changes > 0; --changes) {
        connection.set_table_size(pick({0, 40, 100, 1000, 4096, 4096, 65'536}));
        settle();
      }
      Fields sent;
      Metadata metadata;
      for (std::uint32_t count = pick({0, 1, 3, 10, 150}); count > 0; --count) {
        const std::size_t size =
            pick({0, 1, 1, 1, 1, 2, 2, 126, 127, 255, 1900, round % 50 == 0 ? 20'000U : 3U});
        sent.emplace_back(std::string(1, static_cast<char>('a' + (random() % 20))),
                          std::string(size, static_cast<char>('a' + (random() % 5))));
        metadata.add(sent.back().first, sent.back().second);
      }
      const auto call = start("a", {.metadata = metadata});
      const Request request = connection.request();
      ASSERT_EQ(request.fields.size(), 9 + sent.size());
      ASSERT_TRUE(std::equal(sent.begin(), sent.end(), request.fields.begin() + 9)) << round;
      ASSERT_EQ(request.field(":path"), "/test.Peer/Echo");
      ASSERT_EQ(request.field("content-type"), "application/grpc");
      connection.send(reply(request.stream, "a"));
      ASSERT_TRUE(call.ok());
    }
  });
}

class CredentialsTest : public PeerTest {
 protected:
  Credentials current_token() {
    return [this](std::string_view /*method*/) {
      ++fetches_;
      return Metadata{{"authorization", token_}};
    };
  }

  static std::string answer(PeerConnection& connection) {
    const Request request = connection.request();
    connection.send(reply(request.stream, "ok"));
    return request.field("authorization");
  }

  std::string token_ = "stale";
  int fetches_ = 0;
};

TEST_F(CredentialsTest, AreFetchedOnceTheCallHasAConnection) {
  peer_.emplace(Peer::Kind::kRefusing);
  with({.calls = {.timeout = 1h, .wait_for_ready = true, .credentials = current_token()}}, [&] {
    const auto call = start("a");
    sleep(1min);
    token_ = "fresh";
    peer_->listen();
    sleep(2401ms);
    EXPECT_EQ(answer(peer_->accept()), "fresh");
    EXPECT_TRUE(call.ok());
    EXPECT_EQ(fetches_, 1);
  });
}

TEST_F(CredentialsTest, AreFreshAfterAWaitForALimit) {
  for (const std::size_t in_flight : {1, 10}) {
    with({.calls = {.credentials = current_token()},
          .max_calls_in_flight = in_flight,
          .max_connections = 1},
         [&] {
           PeerConnection& connection = connect({{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 1}});
           token_ = "0";
           const Calls calls = {start("a"), start("b"), start("c")};
           for (int i = 0; i < 3; ++i) {
             sleep(1s);
             token_ = std::to_string(i + 1);
             EXPECT_EQ(answer(connection), std::to_string(i));
           }
           for (const auto& call : calls) EXPECT_TRUE(call.ok());
         });
  }
}

TEST_F(CredentialsTest, AreFetchedAgainForARetry) {
  with({.calls = {.credentials = current_token()}}, [&] {
    PeerConnection& connection = connect();
    const auto call = service_->async(kEcho.idempotent(), text("a"));
    connection.send(trailers_only(connection.request().stream, {{"grpc-status", "14"}}));
    token_ = "fresh";
    sleep(20ms);
    EXPECT_EQ(answer(connection), "fresh");
    EXPECT_TRUE(call.ok());
  });
}

TEST_F(CredentialsTest, ThatHangOrFailInTheQueueGiveUpTheirPlace) {
  with({.max_connections = 1}, [&] {
    PeerConnection& connection = connect({{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 1}});
    const auto second_time = [](std::function<void()> trouble) -> Credentials {
      return [trouble = std::move(trouble), count = std::make_shared<int>()](std::string_view) {
        if (++*count == 2) trouble();
        return Metadata();
      };
    };
    const auto first = start("first");
    const auto hung = start("a", {.timeout = 5s, .credentials = second_time([] { sleep(1h); })});
    const auto failed =
        start("b", {.credentials = second_time([] { throw std::runtime_error("sealed"); })});
    settle();
    const auto last = start("last");
    connection.echo();
    EXPECT_TRUE(ends_with(hung.status(), Code::kDeadlineExceeded, "its credentials"));
    EXPECT_TRUE(ends_with(failed.status(), Code::kUnauthenticated, "sealed"));
    EXPECT_FALSE(maybe_executed(hung) || maybe_executed(failed));
    EXPECT_EQ(connection.echo(), message("last"));
    EXPECT_TRUE(first.ok() && last.ok());
  });
}

TEST_F(CredentialsTest, WriteWhoseConnectionGoesDuringTheFetchIsSentOnTheNext) {
  with({}, [&] {
    PeerConnection& lost = connect();
    sleep(1s);
    Event refreshed;
    const auto call = start("a", {.credentials = [&](std::string_view) {
                              refreshed.wait();
                              return Metadata();
                            }});
    lost.close();
    settle();
    refreshed.set();
    peer_->accept().echo();
    EXPECT_EQ(result_of(call), "a");
  });
}

class HealthWatchTest : public CredentialsTest {
 protected:
  static int say_serving(PeerConnection& connection) {
    const Request watch = connection.request();
    EXPECT_EQ(watch.field(":path"), "/grpc.health.v1.Health/Watch");
    connection.send(reply_headers(watch.stream) + data(watch.stream, prefixed("\x08\x01")));
    return watch.stream;
  }
};

TEST_F(HealthWatchTest, CarriesTheServicesMetadataAndCredentials) {
  with({.calls = {.metadata = {{"x-tenant", "shop"}}, .credentials = current_token()},
        .health_check = ""},
       [&] {
         const Scope scope({.metadata = {{"x-visitor", "ann"}}});
         const auto connected = service_->connect();
         PeerConnection& connection = peer_->accept();
         const Request watch = connection.request();
         EXPECT_EQ(watch.field("x-tenant"), "shop");
         EXPECT_EQ(watch.field("authorization"), "stale");
         EXPECT_EQ(watch.field("x-visitor"), "(none)");

         token_ = "fresh";
         connection.send(trailers_only(watch.stream, {{"grpc-status", "16"}}));
         EXPECT_TRUE(ends_with(connected.status(), Code::kUnavailable, "UNAUTHENTICATED"));
         sleep(200ms);
         EXPECT_EQ(connection.request().field("authorization"), "fresh");
       });
}

TEST_F(HealthWatchTest, ThatAProxyEndsIsRestartedAtOnceAndCostsNoCall) {
  with({.health_check = ""}, [&] {
    const auto connected = service_->connect();
    PeerConnection& connection = peer_->accept();
    int watch = say_serving(connection);
    connected.wait();
    for (const bool by_reset : {true, false, true}) {
      sleep(1min);
      connection.send(by_reset ? rst_stream(watch, NGHTTP2_INTERNAL_ERROR) : reply_trailers(watch));
      settle();
      const auto write = start("a");
      watch = say_serving(connection);
      connection.echo();
      EXPECT_EQ(result_of(write), "a");
    }
  });
}

TEST_F(HealthWatchTest, ThatEndsAsSoonAsItAnswersIsNotRestartedInATightLoop) {
  with({.health_check = ""}, [&] {
    const auto connected = service_->connect();
    PeerConnection& connection = peer_->accept();
    connection.send(reply_trailers(say_serving(connection)));
    connected.wait();
    sleep(900ms);
    EXPECT_EQ(connection.count(NGHTTP2_HEADERS), 0);
    EXPECT_EQ(service_->state(), ConnectionState::kReady);
    sleep(200ms);
    EXPECT_EQ(connection.count(NGHTTP2_HEADERS), 1);
  });
}

using WaitingCallTest = PeerTest;

TEST_F(WaitingCallTest, DeadlineBehindMaxConnectionsNamesTheLimit) {
  with({.max_connections = 1}, [&] {
    PeerConnection& connection = connect({{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 1}});
    const auto first = start("first");
    EXPECT_TRUE(ends_with(start("a", {.timeout = 10ms}).status(), Code::kDeadlineExceeded,
                          "the server allows 1 on each of max_connections (1)"));
    connection.echo();
    EXPECT_TRUE(first.ok());
  });
}

TEST_F(WaitingCallTest, FinishedClientStreamGetsTheDefaultDeadlineWhateverItsEffects) {
  const auto expect_deadline = [&](const auto& method) {
    auto upload = service_->stream(method);
    upload.write(text("a"));
    sleep(1min);
    const int finished_at = elapsed();
    EXPECT_TRUE(ends_with(upload.finish().status(), Code::kDeadlineExceeded));
    EXPECT_NEAR(elapsed() - finished_at, 10'000, 1);
  };
  with({}, [&] {
    connect();
    expect_deadline(kUpload.no_side_effects());
    expect_deadline(kUpload);
  });
}

TEST_F(WaitingCallTest, DumpOfTheCoroutinesNamesTheCallAndItsReplica) {
  with({}, [&] {
    connect();
    auto stream = service_->stream(kWatch, text(""));
    const auto reader = async([&] { EXPECT_THROW(stream.read(), Error); });
    const auto caller = async([&] { EXPECT_FALSE(start("a").ok()); });
    settle();
    const std::string dump = coroutines_text();
    EXPECT_TRUE(contains(dump, "the call test.Peer/Watch at " + peer_->target()));
    EXPECT_TRUE(contains(dump, "the call test.Peer/Echo at " + peer_->target()));
    stream.cancel();
  });
}

TEST_F(WaitingCallTest, AuthorityCanBeSet) {
  with({.authority = "profile.mesh:80"}, [&] {
    PeerConnection& connection = connect();
    auto stream = service_->stream(kWatch, text(""));
    EXPECT_EQ(connection.take(NGHTTP2_HEADERS).fields.at(3),
              (Fields::value_type{":authority", "profile.mesh:80"}));
  });
  EXPECT_TRUE(contains(thrown_by([] { Service("a.test:1", {.authority = "a.test/x\n"}); }),
                       "bad option: authority"));
}

}  // namespace
}  // namespace fanout::test
