#pragma once

#include <memory>

#include "fanout/loop/internal/context_guards.h"

namespace fanout {

namespace internal {
class SharedCalls;
}

// While one lives, identical unary calls with no side effects share one RPC, among the coroutine or
// thread that made it and the tasks that it starts. Make it a local variable of a request's
// handler.
//
// Identical means the same service, method, request, hash key and metadata, credentials included.
// The first call with side effects ends the sharing, so that what is read after a write is fresh.
class [[nodiscard]] Deduplicate {
 public:
  [[nodiscard]] FANOUT_ON_STACK Deduplicate();
  Deduplicate(const Deduplicate&) = delete;
  Deduplicate& operator=(const Deduplicate&) = delete;
  ~Deduplicate();

 private:
  std::shared_ptr<internal::SharedCalls> calls_;
};

}  // namespace fanout
