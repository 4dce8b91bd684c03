#include "fanout/loop/local.h"

#include "fanout/loop/internal/context.h"
#include "fanout/loop/internal/context_guards.h"

namespace fanout::internal {

// The value of one Local, in a list that is shared and never changed.
struct LocalValue {
  std::uint64_t key;
  std::shared_ptr<const void> value;
  std::shared_ptr<const LocalValue> next;
};

const void* LocalKey::find() const {
  const std::uint64_t key = id_.load(std::memory_order_relaxed);
  for (const auto* local = current_context().locals.get(); local != nullptr;
       local = local->next.get()) {
    if (local->key == key) return local->value.get();
  }
  return nullptr;
}

void LocalKey::set(std::shared_ptr<const void> value) {
  require_own_context();
  static std::atomic<std::uint64_t> last_id = 0;
  if (std::uint64_t none = 0; id_ == none) id_.compare_exchange_strong(none, ++last_id);
  const std::uint64_t key = id_;

  // Others share the list, so it is copied with the new value in place of the old.
  std::shared_ptr<const LocalValue>& locals = current_context().locals;
  auto list = std::make_shared<const LocalValue>(LocalValue{key, std::move(value), nullptr});
  for (const auto* local = locals.get(); local != nullptr; local = local->next.get()) {
    if (local->key == key) continue;
    list = std::make_shared<const LocalValue>(LocalValue{local->key, local->value, list});
  }
  locals.swap(list);
}

}  // namespace fanout::internal
