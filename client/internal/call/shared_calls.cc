#include "fanout/client/internal/call/shared_calls.h"

#include <utility>

#include "fanout/loop/local.h"

namespace fanout::internal {
namespace {

Local<std::shared_ptr<SharedCalls>>& current_calls() {
  static auto* const local = new Local<std::shared_ptr<SharedCalls>>;
  return *local;
}

}  // namespace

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
