#include "fanout/proxy/internal/interop/foreign_operation.h"

#include <stdexcept>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/waiter.h"

namespace fanout::internal {

boost::asio::io_context& begin_foreign_operation() {
  if (this_thread().coroutine == nullptr) {
    throw std::logic_error("fanout::use_wait needs a coroutine; use Loop::run or fanout::spawn");
  }
  throw_if_scope_ended();
  return Scheduler::current()->io_context();
}

std::exception_ptr await_foreign_operation(State& result, Callback cancel) {
  Waiter waiter("an Asio operation");
  if (!result.subscribe(waiter)) return nullptr;
  const Wake wake = waiter.wait();
  if (wake == Wake::kSignalled) return nullptr;
  result.unsubscribe(waiter);
  if (!result.ready()) cancel();
  Waiter joiner("a cancelled Asio operation to end");
  if (result.subscribe(joiner)) joiner.wait_uninterruptibly();
  return wake == Wake::kCancelled ? std::make_exception_ptr(Cancelled())
                                  : std::make_exception_ptr(deadline_error());
}

}  // namespace fanout::internal
