#include "fanout/client/internal/grpc/spare_messages.h"

#include <google/protobuf/message.h>

#include <bit>
#include <cstdint>
#include <memory>
#include <utility>

#include "fanout/base/spares.h"

namespace fanout::internal::spares {
namespace {

using google::protobuf::Message;
using google::protobuf::MessageLite;

class SpareMessage final : public Object {
 public:
  SpareMessage(const Message& prototype, Kind kind) : message_(prototype.New()), kind_(kind) {}

  Message* message() const { return message_.get(); }
  Kind kind() const { return kind_; }

  // The size on the wire says little of the size in memory: two bytes can be a whole submessage.
  // Measuring costs as much as parsing, but a message soon stops growing, so it is measured after
  // 1, 2, 4, ... uses and then at a fixed interval.
  void count_use() {
    constexpr std::uint64_t kInterval = 256;
    ++uses_;
    if (!std::has_single_bit(uses_) && uses_ % kInterval != 0) return;
    // Half as much again is for malloc's own headers and rounding.
    bytes_held = (sizeof(*this) + message_->SpaceUsedLong()) * 3 / 2;
  }

 private:
  const std::unique_ptr<Message> message_;
  const Kind kind_;
  std::uint64_t uses_ = 0;
};

void keep_for_reuse(void* owner) {
  auto* const spare = static_cast<SpareMessage*>(owner);
  spare->count_use();
  give_back(spare->kind(), std::unique_ptr<Object>(spare));
}

}  // namespace

OpaqueReply take_message(const MessageLite& prototype, std::size_t wire_bytes) {
  // A message never shrinks, so one that was large must not serve a small reply.
  const Kind kind{&prototype, static_cast<std::uint32_t>(std::bit_width(wire_bytes))};
  std::unique_ptr<SpareMessage> spare = take<SpareMessage>(kind);
  if (!spare) {
    // A lite message cannot be measured, and so is not kept.
    const auto* measurable = dynamic_cast<const Message*>(&prototype);
    if (measurable == nullptr) return make_opaque(std::unique_ptr<MessageLite>(prototype.New()));
    spare = std::make_unique<SpareMessage>(*measurable, kind);
  }
  MessageLite* const message = spare->message();
  return {message, {keep_for_reuse, spare.release()}};
}

}  // namespace fanout::internal::spares
