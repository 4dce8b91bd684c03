#include "fanout/client/internal/call/batch_pump.h"

#include <stdexcept>
#include <utility>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/waiter.h"

namespace fanout::internal {

BatchPump::BatchPump(std::function<void(TaskGroup&)> flush, const std::source_location& place)
    : flush_(std::move(flush)),
      loop_(Scheduler::current()),
      task_(async([this] { run(); }, place)) {}

BatchPump::~BatchPump() {
  stopped_ = true;
  wake();
}

bool BatchPump::request() {
  if (Scheduler::current() != loop_) {
    throw std::logic_error("fanout: a Loader may be used only on the loop that made it");
  }
  if (!stopped_) loop_->at_end_of_turn(turn_ended_);
  return !stopped_;
}

void BatchPump::run() {
  TaskGroup tasks;
  for (bool last = false; !last; flush_(tasks)) {
    if (!due_) {
      Waiter waiter("keys to load");
      sleeper_.add(waiter);
      if (waiter.wait_past_deadline() == Wake::kCancelled) stopped_ = true;
    }
    due_ = false;
    last = stopped_;
  }
}

void BatchPump::wake() {
  due_ = true;
  sleeper_.wake_all();
}

}  // namespace fanout::internal
