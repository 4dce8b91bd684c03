// Messages of many frames: requests are sent from where they lie, and replies parsed as they come.

#include <google/protobuf/descriptor.pb.h>

#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "fanout/client/internal/grpc/reply_parser.h"
#include "fanout/loop/internal/scheduler.h"
#include "tests/client/http2/fixture.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Tree = google::protobuf::DescriptorProto;

constexpr Method<Text, Tree> kTree{"/test.Peer/Tree"};

void settle() { sleep(1ns); }

// Unlike itself at every offset, so that misplaced bytes show.
std::string noise(std::size_t size) {
  std::minstd_rand random(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

// Its first field is long enough to have it parsed as it comes, unless `name_bytes` is less.
Tree tree(int depth, std::size_t name_bytes = 17'000) {
  Tree root;
  root.set_name(std::string(name_bytes, 'n'));
  for (Tree* level = root.add_nested_type(); depth-- > 0; level = level->add_nested_type()) {
    level->set_name(std::string(300, static_cast<char>('a' + (depth % 26))));
    for (int i = 0; i < 5; ++i) level->add_field()->set_number(depth << (5 * i));
  }
  return root;
}

class LargeTest : public LoopTest {
 protected:
  // Runs `script` with a connection on which stream 1 is the next.
  void talk(const std::function<void(const Service&, PeerConnection&)>& script) {
    run([&] {
      const Service service(peer_.target(), {.security = Plaintext{}, .ejection = {}});
      const auto connected = service.connect();
      PeerConnection& connection = peer_.accept();
      connected.wait();
      script(service, connection);
    });
  }

  Peer peer_;
};

// The socket takes a part of most writes, since the peer reads only between the client's turns.
TEST_F(LargeTest, RequestsArriveWhole) {
  talk([](const Service& service, PeerConnection& connection) {
    const std::vector<std::size_t> sizes = {700'000, 10,     (2 * kFrameBytes) - 9, 40'000,
                                            300'001, 16'000, (3 * kFrameBytes) - 9};
    std::vector<Proxy<Text>> calls;
    calls.reserve(sizes.size());
    for (const std::size_t size : sizes) calls.push_back(service.async(kEcho, text(noise(size))));
    for (std::size_t i = 0; i < sizes.size(); ++i) connection.echo();
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      EXPECT_TRUE(result_of(calls[i]) == noise(sizes[i])) << sizes[i];
    }
  });
}

TEST_F(LargeTest, RequestThatIsCancelledHalfSentLeavesWholeFrames) {
  talk([](const Service& service, PeerConnection& connection) {
    const std::string bytes = noise(3'000'000);
    std::optional call = service.async(kEcho, text(bytes));
    settle();
    call->cancel();
    call.reset();
    const auto next = service.async(kEcho, text("next"));
    connection.take(NGHTTP2_RST_STREAM, 1);
    EXPECT_EQ(connection.take(NGHTTP2_DATA, 3).payload, message("next"));
    std::string sent;
    while (connection.count(NGHTTP2_DATA) > 0) sent += connection.take(NGHTTP2_DATA, 1).payload;
    EXPECT_GT(sent.size(), 2 * kFrameBytes);
    EXPECT_LT(sent.size(), bytes.size());
    EXPECT_TRUE(message(bytes).starts_with(sent));
    connection.send(reply(3, "next"));
    EXPECT_EQ(result_of(next), "next");
  });
}

TEST_F(LargeTest, NestedRepliesMayBeCutAnywhereAndInterleaved) {
  talk([](const Service& service, PeerConnection& connection) {
    const std::string bytes = tree(95).SerializeAsString();
    const std::string body = prefixed(bytes);
    for (const std::size_t piece : {3, 16, 17, 1000, 16'384}) {
      const std::array calls = {service.async(kTree, text("")), service.async(kTree, text(""))};
      const int first = connection.request().stream;
      const int second = connection.request().stream;
      std::string frames = reply_headers(first) + data(first, body.substr(0, 10)) +
                           reply_headers(second) + data(second, body.substr(0, 10));
      for (std::size_t at = 10; at < body.size(); at += piece) {
        frames += data(first, body.substr(at, piece)) + data(second, body.substr(at, piece));
      }
      connection.send(frames + reply_trailers(first) + reply_trailers(second));
      for (const auto& call : calls) EXPECT_TRUE(call->SerializeAsString() == bytes) << piece;
    }
  });
}

TEST_F(LargeTest, OnlyRepliesOfLongFieldsAreParsedAsTheyCome) {
  const auto suits = [](const std::string& bytes, std::size_t arrived = 1000) {
    return internal::ReplyParser::suits(Tree::default_instance(), bytes.substr(0, arrived),
                                        bytes.size());
  };
  const std::string long_name = tree(1).SerializeAsString();
  EXPECT_TRUE(suits(long_name));
  EXPECT_FALSE(suits(long_name, 2));
  EXPECT_FALSE(suits(tree(1, 10'000).SerializeAsString()));
  EXPECT_FALSE(suits(tree(95, 10).SerializeAsString()));
  // After a field of each wire type, and inside another message.
  EXPECT_TRUE(suits("\x78\x81\x01yABCDEFGHz\x02hi}ABCD" + long_name));
  Tree outer;
  *outer.add_nested_type() = tree(1);
  EXPECT_TRUE(suits(outer.SerializeAsString()));
}

TEST_F(LargeTest, BadRepliesFailAlone) {
  talk([](const Service& service, PeerConnection& connection) {
    const std::string good = tree(80).SerializeAsString();
    const auto answered = [&](const std::string& body) {
      const auto call = service.async(kTree, text(""));
      const int stream = connection.request().stream;
      connection.send(reply_headers(stream) + data(stream, body) + reply_trailers(stream));
      return call.status();
    };
    for (const std::string& bytes : {good + "\xff\xff" + good, good + "\xff", good + '\0' + good,
                                     good.substr(0, 20'000), tree(200).SerializeAsString()}) {
      EXPECT_TRUE(ends_with(answered(prefixed(bytes)), Code::kInternal, "not a valid"));
    }
    EXPECT_TRUE(ends_with(answered(prefixed(good).substr(0, 20'000)), Code::kInternal, "middle"));
    EXPECT_TRUE(
        ends_with(answered(prefixed(good) + prefixed(good)), Code::kUnimplemented, "several"));
    EXPECT_TRUE(ends_with(answered(prefixed(good)), Code::kOk));
  });
}

TEST_F(LargeTest, CallThatEndsInsideItsReplyGivesBackItsStack) {
  talk([](const Service& service, PeerConnection& connection) {
    const auto next_stack = [&loop = *internal::Scheduler::current()] {
      const std::span<std::byte> stack = loop.acquire_stack();
      loop.release_stack(stack);
      return stack.data();
    };
    const std::byte* const idle = next_stack();
    const std::string start = prefixed(tree(80).SerializeAsString()).substr(0, 20'000);
    for (const Code code :
         {Code::kCancelled, Code::kDeadlineExceeded, Code::kInternal, Code::kUnavailable}) {
      const auto call = service.async(kTree, text(""));
      const int stream = connection.request().stream;
      connection.send(reply_headers(stream) + data(stream, start));
      settle();
      EXPECT_NE(next_stack(), idle);
      if (code == Code::kCancelled) call.cancel();
      if (code == Code::kInternal) connection.send(rst_stream(stream, NGHTTP2_INTERNAL_ERROR));
      if (code == Code::kUnavailable) connection.close();
      EXPECT_TRUE(ends_with(call.status(), code));
      EXPECT_EQ(next_stack(), idle);
    }
  });
}

// In real time, over TCP, where the kernel holds back what is less than the client waits for.
TEST_F(LargeTest, ReplyThatStallsHoldsUpNoOther) {
  Loop().run([] {
    Peer peer(Peer::Kind::kTcp);
    const Service service(peer.target(), {.security = Plaintext{}});
    const std::string bytes = noise(500'000);
    const std::string body = message(bytes);
    const auto large = service.async(kEcho, text(""));
    PeerConnection& connection = peer.accept();
    connection.request();
    const auto first = service.async(kEcho, text(""));
    connection.request();
    const auto second = service.with({.timeout = 1s}).async(kEcho, text(""));
    connection.request();
    connection.send(reply(3, "first") + reply_headers(1) + data(1, body.substr(0, 1000)));
    EXPECT_EQ(result_of(first), "first");

    connection.send(reply(5, "second"));
    std::this_thread::sleep_for(1s);  // It came in time, though the loop looks too late.
    EXPECT_EQ(result_of(second), "second");
    connection.send(data(1, body.substr(1000)) + reply_trailers(1));
    EXPECT_TRUE(result_of(large) == bytes);
  });
}

}  // namespace
}  // namespace fanout::test
