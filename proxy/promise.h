#pragma once

#include <absl/status/status.h>

#include <exception>
#include <memory>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <utility>

#include "fanout/proxy/internal/promise_core.h"
#include "fanout/proxy/proxy.h"

namespace fanout {

// Settles a proxy by hand, from any thread. The first result wins: each setter returns false if the
// proxy had one already, or was cancelled. Destroying an unsettled promise fails it with ABORTED.
template <class T>
class Promise {
 public:
  explicit Promise(std::source_location place = std::source_location::current())
      : core_(new Core(place)), keeper_(core_.get()) {
    core_->add_early_reference();
    // A value that cannot be copied must be free to leave through the last proxy.
    if constexpr (!internal::kCopyable<internal::Stored<T>>) keeper_ = {};
  }

  Proxy<T> proxy() const { return internal::Access::proxy<T>(core().new_handle()); }

  bool set_value(internal::Stored<T> value) const { return core().set_value(std::move(value)); }
  bool set_value() const
    requires std::is_void_v<T>
  {
    return set_value({});
  }

  bool set_error(const absl::Status& status) const { return set_error(Error(status)); }
  bool set_error(const Error& error) const { return core().set_error(error); }

  // Readers get `exception` rethrown as it is.
  bool set_exception(const std::exception_ptr& exception) const {
    return core().set_exception(exception);
  }

 private:
  struct Core final : internal::PromiseCore {
    using PromiseCore::PromiseCore;

    bool set_value(internal::Stored<T>&& given) {
      return settle([&] { return &value.emplace(std::move(given)); });
    }

    std::optional<internal::Stored<T>> value;
  };

  struct Break {
    void operator()(Core* core) const {
      core->break_promise();
      core->drop_reference();
    }
  };

  Core& core() const {
    if (!core_) throw std::logic_error("fanout: this Promise was moved from");
    return *core_;
  }

  std::unique_ptr<Core, Break> core_;
  internal::Handle keeper_;  // So that the value is never moved from under a later proxy().
};

// A proxy that has its value already.
template <class T>
Proxy<T> settled(T value, std::source_location place = std::source_location::current()) {
  const Promise<T> promise(place);
  promise.set_value(std::move(value));
  return promise.proxy();
}

// A proxy that has failed already.
template <class T>
Proxy<T> failed(const absl::Status& status,
                std::source_location place = std::source_location::current()) {
  const Promise<T> promise(place);
  promise.set_error(status);
  return promise.proxy();
}

}  // namespace fanout
