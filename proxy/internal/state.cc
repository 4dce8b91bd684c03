#include "fanout/proxy/internal/state.h"

#include <mutex>
#include <stdexcept>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/waiter.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/internal/tracing/recorder.h"
#include "fanout/proxy/internal/tracing/traced_wait.h"
#include "fanout/proxy/internal/wait_edge.h"

namespace fanout::internal {

State& Handle::throw_empty() {
  throw std::logic_error("fanout: this proxy is empty: it was default-constructed or moved from");
}

void throw_shared_move_only() {
  throw std::logic_error(
      "fanout: a value that cannot be copied was taken from a proxy that has copies; move the "
      "proxy instead, or read it through a reference");
}

bool State::sole_handle() const {
  return handles_.load(std::memory_order_acquire) == 1 &&
         (!value_owner_ || value_owner_->sole_handle());
}

Handle State::new_handle() {
  if (handles_.fetch_add(1, std::memory_order_relaxed) == 0) add_reference();
  return Handle(this);
}

bool State::subscribe(Hook& listener) {
  const std::lock_guard lock(lock_);
  if (ready()) return false;
  listeners_.push_back(listener);
  return true;
}

void State::unsubscribe(Hook& listener) {
  const std::lock_guard lock(lock_);
  listener.unlink();
}

bool State::has_listeners() {
  const std::lock_guard lock(lock_);
  return !listeners_.empty();
}

void State::publish_value(void* value) {
  value_ = value;
  publish();
}

void State::publish_failure(FailurePtr failure) {
  failure_ = std::move(failure);
  publish();
}

void State::publish_result_of(Handle settled) {
  failure_ = settled->failure_;
  value_ = settled->value_;
  // Straight to the state that holds the value, so that a chain leaves no chain to destroy.
  if (!failure_) value_owner_ = settled->value_owner_ ? settled->value_owner_ : settled;
  settled = {};  // Before anybody can ask sole_handle().
  publish();
}

void State::record_start(const SpanRef& parent, Trace::Span::Kind kind, std::string_view name,
                         const void* service) {
  span_ = parent.recorder->begin(
      parent, {.kind = kind, .name = std::string(name), .service = service, .place = origin_});
  unread_.store(static_cast<bool>(span_), std::memory_order_relaxed);
}

void State::record_read() {
  unread_.store(false, std::memory_order_relaxed);
  span_.recorder->edit([&](Trace& trace) { trace.spans[span_.index].read = true; });
}

void State::publish() {
  if (span_) span_.recorder->end(span_.index, code_of(failure_));
  const std::lock_guard lock(lock_);
  settled_.store(true, std::memory_order_release);
  run_all(listeners_);
}

Handle State::another_handle() {
  for (std::uint32_t count = handles_.load(); count != 0;) {
    if (handles_.compare_exchange_weak(count, count + 1)) return Handle(this);
  }
  return {};
}

void State::last_handle_dropped() {
  if (!ready()) abandon();
  drop_reference();
}

bool State::stranded() {
  if (home_ == nullptr || home_ == this_thread().scheduler) return false;
  const std::lock_guard lock(lock_);
  return !ready() && home_->left_by_this_thread();
}

void State::refuse_if_stranded() {
  if (!stranded()) return;
  throw std::logic_error(
      "fanout: this proxy would never settle, since its Loop is not running; read it inside "
      "Loop::run");
}

Wake State::wait_on(Waiter& waiter) const {
  const TimePoint own = remote_deadline();
  return own != kNever && own <= current_deadline() ? waiter.wait_past_deadline() : waiter.wait();
}

FailurePtr State::wait_slowly(std::source_location place, const void* code) {
  note_read();
  if (ready()) return failure_;
  Waiter waiter;
  refuse_if_stranded();
  const WaitEdge edge(*this, waiter);
  if (edge.cycle()) return edge.cycle();
  if (!subscribe(waiter)) return failure_;
  const TracedWait traced(*this, place, code);
  const Wake wake = wait_on(waiter);
  if (wake != Wake::kSignalled) unsubscribe(waiter);
  if (wake == Wake::kCancelled) throw Cancelled();
  return ready() ? failure_ : Failure::expected(deadline_error());
}

void* State::get_slowly(std::source_location place) {
  if (const FailurePtr failure = wait_slowly(place, __builtin_return_address(0))) failure->raise();
  return value_;
}

}  // namespace fanout::internal
