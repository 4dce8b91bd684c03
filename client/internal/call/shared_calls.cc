#include "fanout/client/internal/call/shared_calls.h"

#include <absl/strings/str_cat.h>

#include <string_view>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/client/internal/call/call_spec.h"
#include "fanout/client/internal/call/dispatch.h"
#include "fanout/loop/local.h"

namespace fanout::internal {
namespace {

Local<std::shared_ptr<SharedCalls>>& current_calls() {
  static auto* const local = new Local<std::shared_ptr<SharedCalls>>;
  return *local;
}

void append_part(std::string& key, std::string_view part) {
  absl::StrAppend(&key, part.size(), ":", to_absl(part));
}

}  // namespace

std::string sharing_key(const Channel& channel, const CallSpec& spec, const Plan& plan,
                        const EncodedRequest& request) {
  std::string key = absl::StrCat(absl::Hex(&channel), ":", absl::Hex(spec.reply_type), ":",
                                 plan.head.max_receive_bytes, ":");
  append_part(key, plan.head.path);
  append_part(key, request.subject);
  append_part(key, request.bytes);
  append_part(key, plan.hash_key != nullptr ? *plan.hash_key : "");
  for (const auto& metadata : {plan.head.metadata, plan.head.credentials}) {
    if (!metadata) continue;
    for (const auto& [name, value] : *metadata) {
      append_part(key, name);
      append_part(key, value);
    }
  }
  return key;
}

const std::shared_ptr<SharedCalls>& SharedCalls::current() { return *current_calls(); }

void SharedCalls::set_current(std::shared_ptr<SharedCalls> calls) {
  current_calls().set(std::move(calls));
}

Handle SharedCalls::share(std::string key, const Handle& call,
                          std::shared_ptr<const void> service) {
  Entry replaced{call, std::move(service)};  // Destroyed outside the lock.
  const std::lock_guard lock(mutex_);
  if (ended_) return {};
  Entry& entry = calls_[std::move(key)];
  if (entry.call && !(entry.call->ready() && entry.call->failure())) return entry.call;
  std::swap(entry, replaced);
  return {};
}

void SharedCalls::end() {
  decltype(calls_) dropped;
  const std::lock_guard lock(mutex_);
  ended_ = true;
  dropped.swap(calls_);
}

void SharedCalls::end_all() {
  for (auto calls = current(); calls; calls = calls->outer()) calls->end();
}

}  // namespace fanout::internal
