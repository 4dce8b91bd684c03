// Clients of HTTP/2 that make the server work, or hold its memory, for nothing.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "tests/web/server/echo_route.h"
#include "tests/web/server/http2_client.h"
#include "tests/web/server/http2_site.h"

namespace fanout::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Floods : public Site {
 protected:
  // Sends `count` of what `make_frames` gives, reads only afterwards, and expects to be sent away.
  void expect_sent_away(int count, const std::function<std::string(Http2Client&)>& make_frames) {
    const int port = make({.max_streams_per_connection = 100}).start();
    Http2Client neighbour(port);
    const auto held = neighbour.get("/gated");
    neighbour.read_text(held, "shell");

    Http2Client client(port);
    std::string frames;
    for (int i = 0; i < count; ++i) frames += make_frames(client);
    client.send(frames);
    client.read_to_end();

    gate_.set();
    EXPECT_EQ(neighbour.read_reply(held).body, "shellrest");
    EXPECT_LT(server_->stats().requests, 50);
    server_.reset();
    EXPECT_THAT(log_.lines(), Contains(HasSubstr("flood")));
  }

  static int count_replies(const Http2Client& client,
                           const std::function<bool(const StreamReply&)>& test) {
    return static_cast<int>(
        std::ranges::count_if(client.replies, [&](auto& each) { return test(each.second); }));
  }

  static std::string cancel(const Http2Client& client) {
    return Http2Client::frame(NGHTTP2_RST_STREAM, 0, client.last_id(),
                              Http2Client::number(NGHTTP2_CANCEL));
  }
};

TEST_F(Floods, OfStreamsThatAreResetAtOnce) {
  expect_sent_away(5000, [](Http2Client& client) {
    const std::string head = client.head("GET", "/", {}, /*last=*/true);
    return head + cancel(client);
  });
}

TEST_F(Floods, OfUploadsThatAreResetAtOnce) {
  expect_sent_away(5000, [](Http2Client& client) {
    const std::string head = client.head("POST", "/", {}, /*last=*/false);
    return head + Http2Client::frame(NGHTTP2_DATA, 0, client.last_id(), "x") + cancel(client);
  });
}

TEST_F(Floods, OfPings) {
  expect_sent_away(5000,
                   [](Http2Client&) { return Http2Client::frame(NGHTTP2_PING, 0, 0, "12345678"); });
}

TEST_F(Floods, OfSettings) {
  expect_sent_away(5000, [](Http2Client&) { return Http2Client::frame(NGHTTP2_SETTINGS, 0, 0); });
}

TEST_F(Floods, OfWindowUpdates) {
  expect_sent_away(5000, [](Http2Client&) {
    return Http2Client::frame(NGHTTP2_WINDOW_UPDATE, 0, 0, Http2Client::number(1));
  });
}

TEST_F(Floods, OfEmptyData) {
  expect_sent_away(5000, [](Http2Client& client) {
    if (client.last_id() < 0) return client.head("POST", "/", {}, /*last=*/false);
    return Http2Client::frame(NGHTTP2_DATA, 0, 1);
  });
}

TEST_F(Floods, OfHeadersThatCompressToNothing) {
  const Http2Client::Fields fields(1000, {"a", std::string(2000, 'a')});
  expect_sent_away(
      3, [&](Http2Client& client) { return client.head("GET", "/", fields, /*last=*/true); });
}

TEST_F(Floods, OfRequestsThatAreRefusedForTheirHeaders) {
  const Http2Client::Fields fields(20, {"a", std::string(2000, 'a')});
  expect_sent_away(
      100, [&](Http2Client& client) { return client.head("GET", "/", fields, /*last=*/true); });
}

TEST_F(Floods, AClientThatCancelsMostOfItsRequestsIsNoFlood) {
  Http2Client client(make({.max_streams_per_connection = 100}).start());
  for (int round = 0; round < 50; ++round) {
    std::string heads;
    std::string resets;
    for (int i = 0; i < 50; ++i) {
      heads += client.head("GET", "/gated", {}, /*last=*/true);
      resets += cancel(client);
    }
    client.send(heads);
    ASSERT_EQ(client.read_text(client.last_id(), "s").status, 200);
    client.send(resets);
  }
  EXPECT_EQ(client.read_reply(client.get("/")).body, "hello");
  EXPECT_THAT(client.goaways, IsEmpty());
}

TEST_F(Floods, HandlersThatOutliveTheirStreamsStillCount) {
  Http2Client client(make({.max_streams_per_connection = 2}).start());
  for (int i = 0; i < 4; ++i) {
    client.send(client.head("POST", "/gated", {}, /*last=*/true));
    client.read_text(client.last_id(), "shell");
    client.reset(client.last_id());
  }
  EXPECT_EQ(client.read_reply(client.get("/")).reset, NGHTTP2_REFUSED_STREAM);
}

TEST_F(Floods, StreamsThatAreNeverReadHoldNoMoreThanTheLimit) {
  const int port = make({.max_unsent_bytes = 5'000'000}).start();
  Http2Client client(port, /*window=*/0);
  for (int i = 0; i < 50; ++i) client.get("/large");
  const auto is_cut = [](const StreamReply& reply) { return reply.reset.has_value(); };
  EXPECT_TRUE(client.read_until([&] { return count_replies(client, is_cut) >= 44; }));
  Http2Client reader(port);
  EXPECT_TRUE(reader.read_reply(reader.get("/large")).body == large_);
}

TEST_F(Floods, SmallResponsesCountForTheStreamsThatTheyKeepOpen) {
  Http2Client client(make({.max_unsent_bytes = 10'000}).start(), /*window=*/0);
  for (int i = 0; i < 50; ++i) client.get("/");
  const auto is_cut = [](const StreamReply& reply) { return reply.reset.has_value(); };
  EXPECT_TRUE(client.read_until([&] { return count_replies(client, is_cut) >= 40; }));
}

TEST_F(Floods, RefusedRequestsWhoseAnswersAreNotReadLeaveRoomForOthers) {
  const int port = make({.max_buffered_bytes = 100'000}).start();
  Http2Client client(port, /*window=*/0);
  for (int i = 0; i < 50; ++i) {
    client.begin_post("/", {{"a", std::string(20'000, 'a')}, {"content-length", "2000000"}});
  }
  client.read_until([&] { return client.replies[client.last_id()].status == 413; });
  HttpClient other(port);
  other.post("/", large_);
  EXPECT_EQ(other.read_reply().body, "1000000");
}

TEST_F(Floods, UnfinishedUploadsHoldNoMoreThanTheLimit) {
  const int port = make({.max_buffered_bytes = 500'000}).start();
  Http2Client client(port);
  client.read_reply(client.get("/"));  // Until it has the settings, its windows are small.
  for (int i = 0; i < 50; ++i) {
    client.send_data(client.begin_post("/"), large_.substr(0, 100'000), /*last=*/false);
  }
  const auto is_refused = [](const StreamReply& reply) { return reply.status == 503; };
  EXPECT_TRUE(client.read_until([&] { return count_replies(client, is_refused) >= 43; }));
  EXPECT_EQ(http_get(port, "/").status, 200);
}

// As Go's client does when its program reads through a bufio.Reader.
TEST_F(Floods, AClientThatGivesItsWindowsBackInSmallStepsIsNoFlood) {
  constexpr std::uint32_t kStep = 4096;
  Http2Client client(make({.max_streams_per_connection = 100}).start());
  for (int round = 0; round < 15; ++round) {
    const auto id = client.get("/large");
    ASSERT_EQ(client.read_reply(id).body.size(), large_.size());
    std::string updates;
    for (std::size_t read = kStep; read <= large_.size(); read += kStep) {
      updates += Http2Client::frame(NGHTTP2_WINDOW_UPDATE, 0, 0, Http2Client::number(kStep));
      updates += Http2Client::frame(NGHTTP2_WINDOW_UPDATE, 0, id, Http2Client::number(kStep));
    }
    client.send(updates);
  }
  EXPECT_THAT(client.goaways, IsEmpty());
}

TEST_F(Floods, StreamedBytesThatWereReadTakeNothingOfARoutesShare) {
  make({.max_buffered_bytes = 100'000}).post("/echo", echo, echo_options());
  Http2Client client(server_->start());
  client.read_reply(client.get("/"));  // The server's first read is small.
  const std::string piece(15'000, 'x');
  for (int i = 0; i < 20; ++i) {
    std::string frames = client.head("POST", "/echo", {}, /*last=*/false);
    const std::string data = Http2Client::frame(NGHTTP2_DATA, 0, client.last_id(), piece);
    client.send(frames.append(data).append(data));
    const StreamReply& reply = client.replies[client.last_id()];
    client.read_until([&] { return reply.complete || reply.body.size() > 2 * piece.size(); });
    ASSERT_EQ(reply.headers.get("x-refused"), "");
  }
}

TEST_F(Floods, SmallBodiesBehindAHungRouteLeaveRoomForOtherRoutes) {
  Http2Client client(make({.max_buffered_bytes = 100'000}).start());
  client.read_reply(client.get("/"));  // The server's first read is small.
  for (int i = 0; i < 20; ++i) {
    const auto id = client.begin_post("/gated");
    client.send_data(id, large_.substr(0, 10'000), /*last=*/true);
    client.read_until([&] { return client.replies[id].status != 0; });
  }
  EXPECT_EQ(client.replies[client.last_id()].status, 503);
  EXPECT_EQ(client.read_reply(client.get("/")).status, 200);
  gate_.set();
}

}  // namespace
}  // namespace fanout::test
