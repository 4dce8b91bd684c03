// Status::ToString() prints every payload, so the reply cannot be the payload itself. The payload
// is a label, whose memory all copies of the status share. The reply is kept in a table under the
// address of that memory, until the last copy lets go of it. The body lies behind the label, so
// that the payload's EstimatedMemoryUsage() counts it: a cache keeps failures, within a limit of
// bytes.

#include "fanout/client/internal/http/reply_payload.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/cord.h>
#include <absl/strings/str_cat.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

namespace fanout {
namespace {

constexpr absl::string_view kPayloadType = "fanout/HttpReply";
constexpr absl::string_view kLabel = "see fanout::http_reply()";

struct AttachedReply {
  int status;
  Metadata headers;
  std::string label_and_body;
};

struct AttachedReplies {
  std::mutex mutex;
  absl::flat_hash_map<const void*, const AttachedReply*> by_label;
};

AttachedReplies& attached_replies() {
  static auto* const replies = new AttachedReplies;  // A status may outlive main().
  return *replies;
}

}  // namespace

void internal::attach_reply(absl::Status& failure, HttpReply reply) {
  auto attached = std::make_shared<const AttachedReply>(
      AttachedReply{reply.status, std::move(reply.headers), absl::StrCat(kLabel, reply.body)});
  const absl::string_view memory = attached->label_and_body;
  AttachedReplies& replies = attached_replies();
  {
    const std::lock_guard lock(replies.mutex);
    replies.by_label.emplace(memory.data(), attached.get());
  }
  auto release = [&replies, attached = std::move(attached)] {
    const std::lock_guard lock(replies.mutex);
    replies.by_label.erase(attached->label_and_body.data());
  };
  const absl::Cord whole = absl::MakeCordFromExternal(memory, std::move(release));
  failure.SetPayload(kPayloadType, whole.Subcord(0, kLabel.size()));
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
  const AttachedReply& reply = *found->second;
  lock.unlock();  // `payload` keeps the reply alive while it is copied.
  return HttpReply{reply.status, reply.headers, reply.label_and_body.substr(kLabel.size())};
}

}  // namespace fanout
