#include "fanout/proxy/as_completed.h"

#include "fanout/loop/queue.h"
#include "fanout/proxy/internal/tracing/traced_wait.h"

namespace fanout::internal {

struct Arrivals::Parts {
  struct Source {
    ~Source() {
      if (handle) handle->unsubscribe(listener);
    }

    void arrive() { (void)arrived->try_push(this); }

    Handle handle;
    Queue<Source*>* arrived = nullptr;
    Hook listener{Callback::to<&Source::arrive>(this)};
  };

  explicit Parts(std::size_t count) : arrived(count), sources(count), left(count) {}

  Queue<Source*> arrived;
  std::vector<Source> sources;
  std::size_t left;
};

Arrivals::Arrivals(std::vector<Handle> sources) : parts_(std::make_unique<Parts>(sources.size())) {
  for (std::size_t i = 0; i < sources.size(); ++i) {
    Parts::Source& source = parts_->sources[i];
    source.handle = std::move(sources[i]);
    source.handle->note_read();
    source.arrived = &parts_->arrived;
    if (!source.handle->subscribe(source.listener)) source.arrive();
  }
}

Arrivals::Arrivals(Arrivals&& other) noexcept = default;
Arrivals& Arrivals::operator=(Arrivals&& other) noexcept = default;
Arrivals::~Arrivals() = default;

std::pair<Handle, std::size_t> Arrivals::next() {
  if (!parts_ || parts_->left == 0) return {};
  std::optional<Parts::Source*> arrival = parts_->arrived.try_pop();
  if (!arrival) {
    const TimePoint start = now();
    arrival = parts_->arrived.pop();
    record_wait(*arrival.value()->handle, {.start = start});
  }
  Parts::Source* source = arrival.value();
  --parts_->left;
  return {std::move(source->handle), static_cast<std::size_t>(source - parts_->sources.data())};
}

}  // namespace fanout::internal
