// Streaming calls to a real server, by each transport, from coroutines and from ordinary threads.

#include <google/protobuf/descriptor.pb.h>

#include <ranges>
#include <stdexcept>
#include <thread>

#include "fanout/client/reply.h"
#include "fanout/proxy/promise.h"
#include "tests/client/fixture.h"

namespace fanout::test {
namespace {

using probe::CANCELLED;
using probe::FINISHED;
using probe::MESSAGE;
using probe::Reply;
using probe::STARTED;

static_assert(std::ranges::input_range<ServerStream<Reply>>);

// Together they are far more than every buffer and window on the way holds.
constexpr int kPieces = 600;
constexpr int kPieceBytes = 100'000;

using StreamTest = ClientTest;
FOR_EACH_TRANSPORT(StreamTest, Caller::kCoroutine, Caller::kThread);

TEST_P(StreamTest, ServerStreamIsARangeInOrder) {
  run([&] {
    for (const int count : {0, 1, 2000}) {
      int seen = 0;
      for (const Reply& reply : service.stream(rpc::download, ask({.count = count}))) {
        ASSERT_EQ(reply.number(), ++seen);
        ASSERT_FALSE(reply.has_timeout_ms());
      }
      EXPECT_EQ(seen, count);
    }
  });
}

TEST_P(StreamTest, ServerStreamTakesAProxyArgument) {
  run([&] {
    const Promise<std::string> id;
    auto stream = service.stream(rpc::download, id.proxy(), unset, unset, unset, unset, 1);
    id.set_value("late");
    EXPECT_EQ(stream.read().value().id(), "late");
    EXPECT_FALSE(stream.read());
    EXPECT_FALSE(stream.read());
  });
}

TEST_P(StreamTest, HeadersAndRepliesComeBeforeTheEnd) {
  run([&] {
    auto stream = service.stream(
        rpc::download,
        ask({.gate = "gate", .count = 1, .headers = {{"h", "1"}}, .trailers = {{"t", "2"}}}));
    EXPECT_EQ(stream.headers().get("h"), "1");
    EXPECT_TRUE(stream.read());
    server.open("gate");
    EXPECT_EQ(stream.trailers().get("t"), "2");
    EXPECT_TRUE(stream.status().ok());
  });
}

TEST_P(StreamTest, FailureIsThrownAfterTheRepliesAndIsNotRetried) {
  run([&] {
    auto stream = service.stream(rpc::download,
                                 ask({.code = Code::kUnavailable, .message = "broke", .count = 3}));
    int seen = 0;
    const Error error = error_of([&] {
      for (const Reply& reply : stream) seen = reply.number();
    });
    EXPECT_TRUE(is(error, Code::kUnavailable, {"Download at " + server.target(), "broke"}));
    EXPECT_EQ(seen, 3);
    EXPECT_THROW(stream.read(), Error);
    EXPECT_EQ(server.count(STARTED), 1);
  });
}

TEST_P(StreamTest, FailureBeforeAnyReplyIsRetried) {
  run([&] {
    auto stream = service.stream(rpc::download, ask({.code = Code::kUnavailable, .failures = 1}));
    EXPECT_FALSE(stream.read());
    EXPECT_EQ(server.count(STARTED), 2);
  });
}

TEST_P(StreamTest, LeavingEarlyCancelsAtTheServer) {
  run([&] {
    for (const Reply& reply : service.stream(rpc::download, ask({.gate = "never", .count = 5}))) {
      if (reply.number() == 2) break;
    }
    EXPECT_EQ(server.await(CANCELLED), 1);
    // And while the server is held back.
    for (const Reply& reply :
         service.stream(rpc::download, ask({.reply_bytes = kPieceBytes, .count = 1'000'000}))) {
      if (reply.number() == 2) break;
    }
    EXPECT_EQ(server.await(CANCELLED, "", 2), 2);
  });
}

TEST_P(StreamTest, SlowReaderHoldsBackItsServerAndNoOtherCall) {
  run([&] {
    auto stream = service.stream(rpc::download,
                                 ask({.id = "slow", .reply_bytes = kPieceBytes, .count = kPieces}));
    const std::string connection = stream.read().value().peer();
    // As much again passes it on the same connection.
    for (int i = 0; i < kPieces / 10; ++i) {
      const auto other = service.async(rpc::read, ask({.reply_bytes = 10 * kPieceBytes}));
      ASSERT_EQ(other->peer(), connection);
    }
    EXPECT_LT(server.count(MESSAGE, "slow"), kPieces / 4);
    int seen = 1;
    for (const Reply& reply : stream) ASSERT_EQ(reply.number(), ++seen);
    EXPECT_EQ(seen, kPieces);
  });
}

TEST_P(StreamTest, DeadlineAndCancellationEndAStream) {
  run([&] {
    const auto endless = ask({.gate = "never", .count = 1});
    auto cancelled = service.stream(rpc::download, endless);
    EXPECT_TRUE(cancelled.read());
    cancelled.cancel();
    EXPECT_TRUE(is(error_of([&] { cancelled.read(); }), Code::kCancelled));
    {
      Scope scope;
      auto stream = service.stream(rpc::download, endless);
      EXPECT_TRUE(stream.read());
      scope.cancel();
      EXPECT_THROW(sleep(1h), Cancelled);
      EXPECT_EQ(server.await(CANCELLED, "", 2), 2);
    }
    const Scope scope({.timeout = 30ms});
    auto late = service.stream(rpc::download, "", "never");
    EXPECT_TRUE(is(error_of([&] { late.read(); }), Code::kDeadlineExceeded, {"Probe/Download"}));
  });
}

TEST_P(StreamTest, ReadThatTimesOutLeavesAnOlderStreamUsable) {
  run([&] {
    auto chat = service.stream(rpc::chat);
    chat.write(ask({.id = "held", .gate = "gate"}));
    {
      const Scope scope({.timeout = 10ms});
      EXPECT_TRUE(is(error_of([&] { chat.read(); }), Code::kDeadlineExceeded));
    }
    server.open("gate");
    EXPECT_EQ(chat.read().value().id(), "held");
  });
}

TEST_P(StreamTest, ReplyOverTheLimitEndsTheStream) {
  run([&] {
    for (const bool compress : {false, true}) {
      auto stream = service.with({.max_receive_bytes = 5000})
                        .stream(rpc::download, ask({.gate = "never",
                                                    .reply_bytes = 6000,
                                                    .count = 1,
                                                    .compress_reply = compress}));
      EXPECT_TRUE(is(error_of([&] { stream.read(); }), Code::kResourceExhausted,
                     {"Download at " + server.target(), "max_receive_bytes (5000)"}));
    }
    EXPECT_EQ(server.await(CANCELLED, "", 2), 2);
  });
}

TEST_P(StreamTest, UnreadableReplyFailsAStreamThatTheServerEndedWell) {
  run([&] {
    // This type has required fields, which the reply lacks.
    constexpr Method<probe::Request, google::protobuf::UninterpretedOption::NamePart,
                     CallShape::kServerStream>
        by_mistake{"/probe.Probe/Download"};
    auto stream = service.stream(by_mistake, ask({.count = 1}));
    stream.trailers();
    EXPECT_TRUE(is(error_of([&] { stream.read(); }), Code::kInternal, {"not a valid"}));
    EXPECT_EQ(stream.status().code(), Code::kInternal);
  });
}

TEST_P(StreamTest, LostConnectionFailsAStream) {
  run([&] {
    auto stream = service.stream(rpc::download, ask({.gate = "never", .count = 1}));
    EXPECT_TRUE(stream.read());
    server.stop();
    EXPECT_TRUE(is(error_of([&] { stream.read(); }), Code::kUnavailable, {server.target()}));
  });
}

TEST_P(StreamTest, ClientStreamDeliversEveryRequest) {
  run([&] {
    EXPECT_EQ((*service.stream(rpc::upload).finish()).number(), 0);
    auto stream = service.with({.compression = Compression::kGzip}).stream(rpc::upload);
    EXPECT_TRUE(stream.write(ask({.request_bytes = 1000, .trailers = {{"t", "1"}}})));
    for (std::size_t i = 0; i < 2000; ++i) ASSERT_TRUE(stream.write(ask({.request_bytes = i % 2})));
    const auto reply = stream.finish();
    EXPECT_EQ(reply->number(), 2001);
    EXPECT_EQ(reply->request_bytes(), 2000);
    EXPECT_TRUE(reply->request_compressed());
    EXPECT_EQ(trailers(reply).get("t"), "1");
    EXPECT_THROW(stream.write({}), std::logic_error);
  });
}

TEST_P(StreamTest, SlowServerHoldsBackTheWriterAndNoOtherCall) {
  run([&] {
    auto stream = service.stream(rpc::upload);
    const auto piece = ask({.gate = "gate", .request_bytes = kPieceBytes});
    int written = 0;
    const Error held = error_of([&] {
      for (; written < kPieces; ++written) {
        const Scope scope({.timeout = 100ms});
        stream.write(piece);
      }
    });
    EXPECT_TRUE(is(held, Code::kDeadlineExceeded));
    EXPECT_TRUE(succeeds(service.async(rpc::read)));
    server.open("gate");
    for (; written < kPieces; ++written) stream.write(piece);
    EXPECT_EQ((*stream.finish()).request_bytes(), kPieces * kPieceBytes);
  });
}

TEST_P(StreamTest, WriterLearnsThatTheServerHasEnded) {
  run([&] {
    auto content = service.stream(rpc::upload);
    while (content.write(ask({.count = 2, .request_bytes = kPieceBytes}))) {
    }
    EXPECT_EQ((*content.finish()).number(), 2);

    const auto refused = service.stream(rpc::upload);
    const Error error = error_of([&] {
      while (refused.write(ask({.code = Code::kAborted, .count = 1, .request_bytes = 1000}))) {
      }
    });
    EXPECT_TRUE(is(error, Code::kAborted, {"probe.Probe/Upload"}));
  });
}

TEST_P(StreamTest, RequestOverTheLimitEndsTheStreamUnsent) {
  run([&] {
    auto stream = service.with({.max_send_bytes = 100}).stream(rpc::upload);
    stream.write(ask({.request_bytes = 200}));
    EXPECT_TRUE(fails(stream.finish(), Code::kResourceExhausted, {"max_send_bytes (100)"}));
    EXPECT_EQ(server.count(STARTED), 0);
  });
}

TEST_P(StreamTest, AbandonedUploadIsCancelledAndNeverLooksComplete) {
  run([&] {
    {
      const auto stream = service.stream(rpc::upload);
      stream.write(ask({.gate = "never"}));
      server.await(STARTED);
    }
    EXPECT_EQ(server.await(CANCELLED), 1);
    EXPECT_EQ(server.count(FINISHED), 0);
  });
}

TEST_P(StreamTest, FinishedUploadIsAWriteThatIsNeverLost) {
  constexpr int kUploads = 20;
  run([&] {
    for (int i = 0; i < kUploads; ++i) {
      Scope scope;
      auto stream = service.stream(rpc::upload);
      stream.write({});
      (void)stream.finish();
      scope.cancel();
    }
  });
  EXPECT_TRUE(drain(20s));
  EXPECT_EQ(server.count(FINISHED), kUploads);
}

TEST_P(StreamTest, BidiStreamTakesTurns) {
  run([&] {
    auto chat = service.stream(rpc::chat);
    for (int i = 1; i <= 20; ++i) {
      EXPECT_TRUE(chat.write(ask({.id = "chat"})));
      EXPECT_EQ(chat.read().value().number(), i);
    }
    chat.close_writes();
    EXPECT_THROW(chat.write({}), std::logic_error);
    EXPECT_FALSE(chat.read());
    EXPECT_TRUE(chat.status().ok());
  });
}

TEST_P(StreamTest, BidiStreamIsWrittenOnOneThreadAndReadOnAnother) {
  run([&] {
    auto chat = service.stream(rpc::chat);
    const std::jthread writer([&] {
      const auto piece = ask({.reply_bytes = kPieceBytes, .request_bytes = kPieceBytes});
      for (int i = 0; i < kPieces / 2; ++i) chat.write(piece);
      chat.close_writes();
    });
    int seen = 0;
    for (const Reply& reply : chat) EXPECT_EQ(reply.number(), ++seen);
    EXPECT_EQ(seen, kPieces / 2);
  });
}

}  // namespace
}  // namespace fanout::test
