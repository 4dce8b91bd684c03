#include "fanout/loop/local.h"

#include "fanout/loop/internal/context.h"

namespace fanout::internal {

const void* find_local(const void* key) {
  for (const auto* local = current_context().locals.get(); local != nullptr;
       local = local->next.get()) {
    if (local->key == key) return local->value.get();
  }
  return nullptr;
}

void set_local(const void* key, std::shared_ptr<const void> value) {
  std::shared_ptr<const LocalValue>& locals = current_context().locals;
  auto list = std::make_shared<const LocalValue>(LocalValue{key, std::move(value), nullptr});
  for (const auto* local = locals.get(); local != nullptr; local = local->next.get()) {
    if (local->key == key) continue;
    list = std::make_shared<const LocalValue>(LocalValue{local->key, local->value, list});
  }
  locals.swap(list);
}

}  // namespace fanout::internal
