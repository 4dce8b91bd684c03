#include "fanout/client/deduplicate.h"

#include <absl/strings/str_cat.h>

#include <utility>

#include "fanout/base/text.h"
#include "fanout/client/internal/call/dispatch.h"
#include "fanout/client/internal/call/shared_calls.h"
#include "fanout/client/internal/http/http_head.h"
#include "fanout/loop/local.h"

namespace fanout {
namespace internal {
namespace {

Local<std::shared_ptr<SharedCalls>>& current_calls() {
  static auto* const local = new Local<std::shared_ptr<SharedCalls>>;
  return *local;
}

void append_part(std::string& key, std::string_view part) {
  absl::StrAppend(&key, part.size(), ":", to_absl(part));
}

}  // namespace

std::string sharing_key(const Channel& channel, const Plan& plan, std::string_view request) {
  std::string key = absl::StrCat(absl::Hex(&channel), ":", absl::Hex(plan.reply_prototype), ":",
                                 plan.head.max_receive_bytes, ":");
  append_part(key, plan.head.path);
  if (plan.head.http) append_part(key, plan.head.http->target);
  append_part(key, request);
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

}  // namespace internal

Deduplicate::Deduplicate()
    : calls_(std::make_shared<internal::SharedCalls>(internal::SharedCalls::current())) {
  internal::current_calls().set(calls_);
}

Deduplicate::~Deduplicate() {
  calls_->end();
  internal::current_calls().set(calls_->outer());
}

}  // namespace fanout
