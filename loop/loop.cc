#include "fanout/loop/loop.h"

#include <thread>

#include "fanout/loop/internal/coroutine.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/waiter.h"

namespace fanout {

using internal::Scheduler;

Loop::Loop(const LoopOptions& options)
    : scheduler_(std::make_shared<Scheduler>(nullptr, options)) {}

Loop::Loop(boost::asio::io_context& io, const LoopOptions& options)
    : scheduler_(std::make_shared<Scheduler>(&io, options)) {}

Loop::~Loop() { scheduler_->close(); }

void Loop::run() {
  const Scheduler::Driver driver(*scheduler_);
  while (!scheduler_->has_finished()) driver.run_one();
}

boost::asio::io_context& Loop::io_context() const { return scheduler_->io_context(); }

void sleep(Duration duration) { sleep_until(internal::after(now(), duration)); }

void sleep_until(TimePoint time) { internal::throw_if_interrupted(internal::Waiter().wait(time)); }

void yield() {
  if (internal::Coroutine* coroutine = internal::this_thread().coroutine) {
    coroutine->yield();
  } else {
    internal::require_can_wait();
    std::this_thread::yield();
  }
  internal::throw_if_cancelled();
}

}  // namespace fanout
