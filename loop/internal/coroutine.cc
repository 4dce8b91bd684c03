#include "fanout/loop/internal/coroutine.h"

#include <new>
#include <utility>

#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {

void Coroutine::start(Scheduler& scheduler, Callback body, Context context,
                      const std::source_location& origin, Role role) {
  scheduler.keep_spares();
  const std::span<std::byte> stack = scheduler.coroutines().acquire_stack();
  // Stacks are page-aligned, so their hot tops would all share the same few cache sets.
  constexpr std::size_t kLine = 64;
  const std::size_t stagger = (reinterpret_cast<std::uintptr_t>(stack.data()) >> 16) % 16 * kLine;
  const std::size_t usable = ((stack.size() - sizeof(Coroutine)) / kLine * kLine) - stagger;
  auto* coroutine =
      new (&stack[usable]) Coroutine(scheduler, stack, usable, body, std::move(context), role);
  ThreadState& thread = this_thread();
  if (thread.coroutine != nullptr) coroutine->inherit_from(*thread.coroutine);
  const TimePoint time = coarse_now();
  coroutine->place = origin;
  coroutine->started = scheduler.options().virtual_time ? scheduler.now() : time;
  scheduler.coroutines().add(*coroutine);
  if (!coroutine->is_background()) scheduler.add_work();
  coroutine->run_slice(thread, time);
}

Coroutine::Coroutine(Scheduler& scheduler, std::span<std::byte> stack, std::size_t usable_bytes,
                     Callback body, Context context, Role role)
    : scheduler_(scheduler),
      stack_(stack),
      body_(body),
      context_(std::move(context)),
      role_(role),
      fiber_(stack.first(usable_bytes), Callback::to<&Coroutine::run>(this)) {
  suspended_at = &fiber_.suspended_at();
}

void Coroutine::inherit_from(const Coroutine& parent) {
  depth_ = parent.depth_ + 1;
  role_ = parent.role_;
  if (parent.has_route()) route = parent.route;
}

void Coroutine::wake() { (void)scheduler_.schedule(resume_); }

void Coroutine::yield() {
  scheduler_.schedule_next_turn(resume_);
  suspend();
}

void Coroutine::run() {
  body_();
  // Destructors of Local values run here, where they may still wait.
  context_.locals.reset();
}

void Coroutine::resume() { run_slice(this_thread(), coarse_now()); }

void Coroutine::run_slice(ThreadState& thread, TimePoint time) {
  const ThreadState resumer = thread;
  const StallDetector::Slice slice = scheduler_.stall_detector().begin(place, time);
  thread = {&scheduler_, this, &context_, this};
  const bool returned = fiber_.enter();
  thread = resumer;
  scheduler_.stall_detector().end(slice, *this);
  if (!returned) return;

  CoroutineSet& set = scheduler_.coroutines();
  const std::span<std::byte> memory = stack_;
  set.remove(*this);
  if (!is_background()) scheduler_.remove_work();
  this->~Coroutine();
  set.release_stack(memory);
}

}  // namespace fanout::internal
