#include "fanout/client/deduplicate.h"

#include <utility>

#include "fanout/client/internal/call/shared_calls.h"
#include "fanout/loop/local.h"

namespace fanout {
namespace internal {
namespace {

Local<std::shared_ptr<SharedCalls>>& current_calls() {
  static auto* const local = new Local<std::shared_ptr<SharedCalls>>;
  return *local;
}

}  // namespace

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
