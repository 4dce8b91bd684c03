#include "fanout/proxy/as_completed.h"

#include "fanout/loop/queue.h"
#include "fanout/proxy/internal/tracing/traced_wait.h"

namespace fanout::internal {

struct CompletionQueue::Impl {
  struct Source {
    ~Source() {
      if (handle) handle->unsubscribe(listener);
    }

    void arrive() { (void)arrived->try_push(this); }

    Handle handle;
    Queue<Source*>* arrived = nullptr;
    Hook listener{Callback::to<&Source::arrive>(this)};
  };

  explicit Impl(std::size_t count) : arrived(count), sources(count), left(count) {}

  Queue<Source*> arrived;
  std::vector<Source> sources;
  std::size_t left;
};

CompletionQueue::CompletionQueue(std::vector<Handle> sources)
    : impl_(std::make_unique<Impl>(sources.size())) {
  for (std::size_t i = 0; i < sources.size(); ++i) {
    Impl::Source& source = impl_->sources[i];
    source.handle = std::move(sources[i]);
    source.handle->note_read();
    source.arrived = &impl_->arrived;
    if (!source.handle->subscribe(source.listener)) source.arrive();
  }
}

CompletionQueue::CompletionQueue(CompletionQueue&& other) noexcept = default;
CompletionQueue& CompletionQueue::operator=(CompletionQueue&& other) noexcept = default;
CompletionQueue::~CompletionQueue() = default;

std::pair<Handle, std::size_t> CompletionQueue::next() {
  if (!impl_ || impl_->left == 0) return {};
  std::optional<Impl::Source*> arrival = impl_->arrived.try_pop();
  if (!arrival) {
    const TimePoint start = now();
    arrival = impl_->arrived.pop();
    record_wait(*arrival.value()->handle, {.start = start});
  }
  Impl::Source* source = arrival.value();
  --impl_->left;
  return {std::move(source->handle), static_cast<std::size_t>(source - impl_->sources.data())};
}

}  // namespace fanout::internal
