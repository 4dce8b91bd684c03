#pragma once

#include <atomic>
#include <exception>
#include <source_location>

#include "fanout/proxy/internal/state.h"

namespace fanout::internal {

// The state of a Promise, apart from the value's type. Thread-safe.
class PromiseCore : public State {
 public:
  explicit PromiseCore(const std::source_location& origin) : State(nullptr, origin) {
    begin_span(current_context().span, Trace::Span::Kind::kProxy);
  }

  using State::new_handle;

  bool set_error(const Error& error);
  bool set_exception(const std::exception_ptr& exception);
  void break_promise();
  void cancel() final;

 protected:
  // Unless somebody was first, settles with the address that `store` returns or what it throws.
  template <class Store>
  bool settle(Store store) {
    if (!claim()) return false;
    // A reader on another thread may destroy the promise as soon as it is woken.
    const Reference keep(*this);
    try {
      publish_value(store());
    } catch (...) {
      publish_current_exception();
    }
    return true;
  }

 private:
  bool claim();
  void publish_current_exception();
  bool fail(const Error& error, bool expected);

  std::atomic<bool> claimed_ = false;
};

}  // namespace fanout::internal
