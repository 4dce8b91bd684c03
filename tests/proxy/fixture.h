#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "fanout/proxy/promise.h"
#include "tests/loop/fixture.h"

namespace fanout::test {

// Calls `action` in `delay` milliseconds, whatever becomes of the caller.
inline void later(int delay, std::function<void()> action) {
  spawn([delay, action = std::move(action)] {
    sleep(std::chrono::milliseconds(delay));
    action();
  });
}

inline Proxy<int> value_in(int delay, int value) {
  const auto promise = std::make_shared<Promise<int>>();
  later(delay, [=] { promise->set_value(value); });
  return promise->proxy();
}

inline Proxy<int> failure_in(int delay, const std::string& message) {
  const auto promise = std::make_shared<Promise<int>>();
  later(delay, [=] { promise->set_error(absl::UnavailableError(message)); });
  return promise->proxy();
}

// Work that never ends and, like a read, stops when its last proxy goes.
class EndlessRead {
 public:
  Proxy<int> start() {
    const auto token = std::make_shared<int>();
    token_ = token;
    return never_.proxy().then([token] { return *token; });
  }

  bool stopped() const {
    yield();
    return token_.expired();
  }

 private:
  Promise<void> never_;
  std::weak_ptr<int> token_;
};

}  // namespace fanout::test
