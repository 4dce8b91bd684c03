#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "fanout/proxy/internal/combinators/gather.h"
#include "fanout/proxy/proxy.h"

namespace fanout {

namespace internal {

// Hands out states in the order in which they settle.
class CompletionQueue {
 public:
  explicit CompletionQueue(std::vector<Handle> sources);
  CompletionQueue(CompletionQueue&& other) noexcept;
  CompletionQueue& operator=(CompletionQueue&& other) noexcept;
  ~CompletionQueue();

  // Waits for the next, and gives it with its position among the sources. Empty at the end.
  std::pair<Handle, std::size_t> next();

 private:
  struct Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace internal

// A proxy that has settled, and its position among those given to as_completed.
template <class T>
struct Completed : Proxy<T> {
  std::size_t index = 0;
};

// What as_completed returns: a range that is read once. Destroying it lets go of the rest.
template <class T>
class [[nodiscard]] Completions {
 public:
  class iterator {
   public:
    using value_type = Completed<T>;
    using difference_type = std::ptrdiff_t;

    Completed<T>& operator*() const { return range_->current_; }
    iterator& operator++() { return *this = range_->begin(); }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return range_ == nullptr; }

   private:
    friend class Completions;

    Completions* range_ = nullptr;
  };

  explicit Completions(internal::Sources sources)
      : tasks_(std::move(sources.tasks)), queue_(std::move(sources.handles)) {}

  iterator begin() {
    auto [handle, index] = queue_.next();
    iterator result;
    if (handle) result.range_ = this;
    current_ = {internal::Access::proxy<T>(std::move(handle)), index};
    return result;
  }
  std::default_sentinel_t end() const { return {}; }

 private:
  internal::OwnedTasks tasks_;  // Waited for only after queue_ has let go, which cancels them.
  internal::CompletionQueue queue_;
  Completed<T> current_;
};

// The proxies of a range or a pack, failed ones too, each as soon as it has settled:
//
//   for (const auto& reply : fanout::as_completed(replies)) show(reply.index, *reply);
//
// Each step waits. It throws Cancelled, or Error(DEADLINE_EXCEEDED) at the scope's deadline.
template <internal::ProxyRange R>
auto as_completed(R&& proxies) {
  return Completions<internal::ValueOfEach<R>>(internal::sources_of(std::forward<R>(proxies)));
}
template <internal::AnyProxy... Ps>
auto as_completed(Ps&&... proxies) {
  return Completions<internal::CommonValue<Ps...>>(
      internal::sources_of(std::forward<Ps>(proxies)...));
}

}  // namespace fanout
