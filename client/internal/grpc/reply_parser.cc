#include "fanout/client/internal/grpc/reply_parser.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "fanout/client/internal/grpc/spare_messages.h"
#include "fanout/client/internal/wire/decoding.h"
#include "fanout/loop/error.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

using google::protobuf::io::CodedInputStream;

// Below this a copy is as cheap, and takes less memory than a stack.
constexpr std::size_t kLongField = std::size_t{16} << 10;

// Skips fields until one of at least `length` bytes, and enters it. Its number, or 0 at the end.
int enter_long_field(CodedInputStream& input, std::size_t length) {
  enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
  while (const std::uint32_t tag = input.ReadTag()) {
    const std::uint32_t type = tag % 8;
    std::uint64_t value = 0;
    if ((type == kVarint || type == kDelimited) && !input.ReadVarint64(&value)) break;
    if (type == kVarint) continue;
    if (type == kDelimited && value >= length) return static_cast<int>(tag / 8);
    if (type == kFixed64 || type == kFixed32) value = type == kFixed64 ? 8 : 4;
    if (!input.Skip(static_cast<int>(value))) break;
  }
  return 0;
}

}  // namespace

bool ReplyParser::suits(const google::protobuf::MessageLite& prototype, std::string_view start,
                        std::size_t size) {
  // Protobuf counts in ints, with some bytes of slack.
  if (size < kLongField || size > INT_MAX / 2) return false;
  const auto* message = dynamic_cast<const google::protobuf::Message*>(&prototype);
  if (message == nullptr) return false;
  CodedInputStream input(reinterpret_cast<const std::uint8_t*>(start.data()),
                         static_cast<int>(start.size()));
  const google::protobuf::Descriptor* type = message->GetDescriptor();
  while (const int number = enter_long_field(input, std::max(kLongField, size / 16))) {
    const google::protobuf::FieldDescriptor* field = type->FindFieldByNumber(number);
    if (field == nullptr || field->message_type() == nullptr) return true;
    type = field->message_type();
  }
  return false;
}

std::unique_ptr<ReplyParser> ReplyParser::make(Scheduler& loop,
                                               const google::protobuf::MessageLite& prototype,
                                               std::size_t size, Answer& answer) {
  // The server chooses how deep the parser recurses, up to protobuf's limit.
  if (loop.options().stack_bytes < LoopOptions().stack_bytes) return nullptr;
  try {
    return std::unique_ptr<ReplyParser>(new ReplyParser(loop, spares::take_message(prototype, size),
                                                        static_cast<int>(size), answer));
  } catch (const Error&) {
    return nullptr;
  }
}

ReplyParser::ReplyParser(Scheduler& loop, OpaqueReply reply, int size, Answer& answer)
    : loop_(loop),
      reply_(std::move(reply)),
      answer_(answer),
      size_(size),
      stack_(loop.acquire_stack()) {}

ReplyParser::~ReplyParser() {
  abandoned_ = true;
  if (!returned_) fiber_.enter();
  loop_.release_stack(stack_);
}

absl::Status ReplyParser::take(std::string_view piece) {
  piece_ = piece;
  taken_ += static_cast<int>(piece.size());
  if (!returned_) returned_ = fiber_.enter();
  if (taken_ < size_) return {};
  if (status_.ok()) answer_.reply = std::move(reply_);
  return status_;
}

void ReplyParser::parse() {
  auto& reply = *static_cast<google::protobuf::MessageLite*>(reply_.get());
  status_ = decoding([&] {
    return check_parsed(reply.ParsePartialFromBoundedZeroCopyStream(this, size_), reply);
  });
}

bool ReplyParser::Next(const void** data, int* size) {
  while (piece_.empty()) {
    if (abandoned_ || taken_ == size_) return false;
    fiber_.leave();
  }
  *data = piece_.data();
  *size = static_cast<int>(std::exchange(piece_, {}).size());
  return true;
}

}  // namespace fanout::internal
