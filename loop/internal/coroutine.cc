#include "fanout/loop/internal/coroutine.h"

#include <new>
#include <utility>

#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {

void Coroutine::start(Scheduler& scheduler, Callback body, Context context,
                      const std::source_location& place) {
  const std::span<std::byte> stack = scheduler.acquire_stack();
  // Stacks are page-aligned, so their hot tops would all share the same few cache sets.
  constexpr std::size_t kLine = 64;
  const std::size_t stagger = (reinterpret_cast<std::uintptr_t>(stack.data()) >> 16) % 16 * kLine;
  const std::size_t usable = ((stack.size() - sizeof(Coroutine)) / kLine * kLine) - stagger;
  auto* coroutine =
      new (&stack[usable]) Coroutine(scheduler, stack, usable, body, std::move(context), place);
  coroutine->resume();
}

Coroutine::Coroutine(Scheduler& scheduler, std::span<std::byte> stack, std::size_t usable_bytes,
                     Callback body, Context context, const std::source_location& place)
    : scheduler_(scheduler),
      stack_(stack),
      body_(body),
      context_(std::move(context)),
      place_(place),
      fiber_(stack.first(usable_bytes), Callback::to<&Coroutine::run>(this)) {
  if (const Coroutine* parent = this_thread().coroutine) depth_ = parent->depth_ + 1;
  scheduler.on_shutdown(shut_down_);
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

void Coroutine::resume() {
  ThreadState& thread = this_thread();
  const ThreadState resumer = thread;
  const Duration begun = scheduler_.begin_slice();
  thread = {&scheduler_, this, &context_};
  const bool returned = fiber_.enter();
  thread = resumer;
  scheduler_.end_slice(*this, begun);
  if (!returned) return;

  Scheduler& scheduler = scheduler_;
  const std::span<std::byte> stack = stack_;
  this->~Coroutine();
  scheduler.release_stack(stack);
}

void Coroutine::shut_down() const {
  if (interrupt != nullptr) interrupt->run();
}

}  // namespace fanout::internal
