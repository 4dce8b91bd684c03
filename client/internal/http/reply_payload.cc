// Status::ToString() prints every payload, so the reply cannot be the payload itself. The payload
// is a label, whose memory all copies of the status share. The reply is kept in a table under the
// address of that memory, until the last copy lets go of it.

#include "fanout/client/internal/http/reply_payload.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/cord.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace fanout {
namespace {

constexpr absl::string_view kPayloadType = "fanout/HttpReply";

struct AttachedReply {
  HttpReply reply;
  std::string label = "see fanout::http_reply()";
};

struct AttachedReplies {
  std::mutex mutex;
  absl::flat_hash_map<const void*, const HttpReply*> by_label;
};

AttachedReplies& attached_replies() {
  static auto* const replies = new AttachedReplies;  // A status may outlive main().
  return *replies;
}

}  // namespace

void internal::attach_reply(absl::Status& failure, HttpReply reply) {
  auto attached = std::make_shared<const AttachedReply>(AttachedReply{.reply = std::move(reply)});
  const absl::string_view label = attached->label;
  AttachedReplies& replies = attached_replies();
  {
    const std::lock_guard lock(replies.mutex);
    replies.by_label.emplace(label.data(), &attached->reply);
  }
  auto release = [&replies, attached = std::move(attached)] {
    const std::lock_guard lock(replies.mutex);
    replies.by_label.erase(attached->label.data());
  };
  failure.SetPayload(kPayloadType, absl::MakeCordFromExternal(label, std::move(release)));
}

std::optional<HttpReply> http_reply(const absl::Status& failure) {
  const auto payload = failure.GetPayload(kPayloadType);
  if (!payload) return std::nullopt;
  const auto label = payload->TryFlat();
  if (!label) return std::nullopt;
  AttachedReplies& replies = attached_replies();
  std::unique_lock lock(replies.mutex);
  const auto found = replies.by_label.find(label->data());
  if (found == replies.by_label.end()) return std::nullopt;
  const HttpReply& reply = *found->second;
  lock.unlock();  // `payload` keeps the reply alive while it is copied.
  return reply;
}

}  // namespace fanout
