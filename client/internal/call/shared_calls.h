#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "fanout/proxy/internal/state.h"

namespace fanout::internal {

// The calls of one Deduplicate. Thread-safe.
class SharedCalls {
 public:
  explicit SharedCalls(std::shared_ptr<SharedCalls> outer) : outer_(std::move(outer)) {}

  // The caller's, or null.
  static const std::shared_ptr<SharedCalls>& current();
  static void set_current(std::shared_ptr<SharedCalls> calls);
  const std::shared_ptr<SharedCalls>& outer() const { return outer_; }

  // Returns an earlier call with this key that has not failed, or else lists `call` under it.
  // `service` is kept, so that its address, which is part of the key, is not reused.
  Handle share(std::string key, const Handle& call, std::shared_ptr<const void> service);

  // No call is shared from now on.
  void end();

  // Ends the caller's and all around it, since a write may change what their reads would give.
  static void end_all();

 private:
  struct Entry {
    Handle call;
    std::shared_ptr<const void> service;
  };

  const std::shared_ptr<SharedCalls> outer_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Entry> calls_;
  bool ended_ = false;
};

}  // namespace fanout::internal
