#pragma once

#include <absl/status/status.h>
#include <google/protobuf/io/zero_copy_stream.h>
#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "fanout/client/internal/grpc/codec.h"
#include "fanout/client/internal/wire/attempt.h"
#include "fanout/loop/internal/stack/fiber.h"

namespace fanout::internal {

class Scheduler;

// Parses a reply while its bytes arrive, which saves joining them. Protobuf's parser asks for its
// input and cannot be interrupted, so it runs on a fiber, which it leaves to wait for more.
class ReplyParser final : public PieceSink, google::protobuf::io::ZeroCopyInputStream {
 public:
  // Whether a reply of `size` bytes that begins with `start` seems to be made of long strings or
  // arrays. One of many small parts is better joined: parsed in one go, it stays in the cache.
  static bool suits(const google::protobuf::MessageLite& prototype, std::string_view start,
                    std::size_t size);

  // Null if the loop has no stack to spare, or only small ones. The parser puts the reply into
  // `answer` when it takes the last piece, and touches that at no other time.
  static std::unique_ptr<ReplyParser> make(Scheduler& loop,
                                           const google::protobuf::MessageLite& prototype,
                                           std::size_t size, Answer& answer);
  ReplyParser(const ReplyParser&) = delete;
  ReplyParser& operator=(const ReplyParser&) = delete;
  ~ReplyParser() override;

  absl::Status take(std::string_view piece) override;

 private:
  ReplyParser(Scheduler& loop, OpaqueReply reply, int size, Answer& answer);

  void parse();

  bool Next(const void** data, int* size) override;
  std::int64_t ByteCount() const override { return taken_; }
  // A parse of known size calls neither, unless it has already failed.
  void BackUp(int /*count*/) override {}
  bool Skip(int /*count*/) override { return false; }

  Scheduler& loop_;
  OpaqueReply reply_;
  Answer& answer_;
  const int size_;
  int taken_ = 0;
  std::string_view piece_;  // Empty once the parser has had it.
  bool abandoned_ = false;
  bool returned_ = false;
  absl::Status status_;  // Once it has returned.
  const std::span<std::byte> stack_;
  Fiber fiber_{stack_, Callback::to<&ReplyParser::parse>(this)};
};

}  // namespace fanout::internal
