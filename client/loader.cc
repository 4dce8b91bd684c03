#include "fanout/client/loader.h"

#include <stdexcept>
#include <utility>

#include "fanout/base/hook.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/wait_list.h"
#include "fanout/loop/internal/waiter.h"
#include "fanout/proxy/task.h"

namespace fanout::internal {

struct BatchPump::Flusher {
  Flusher(std::function<void(TaskGroup&)> flush, const std::source_location& place)
      : flush(std::move(flush)), task(async([this] { run(); }, place)) {}

  void run() {
    TaskGroup tasks;
    bool is_last = false;
    while (!is_last) {
      if (!due) {
        Waiter waiter("keys to load");
        sleeper.add(waiter);
        if (waiter.wait_past_deadline() == Wake::kCancelled) stopped = true;
      }
      due = false;
      is_last = stopped;
      flush(tasks);
    }
  }

  void wake() {
    due = true;
    sleeper.wake_all();
  }

  const std::function<void(TaskGroup&)> flush;
  Scheduler* const loop = Scheduler::current();
  bool due = false;
  bool stopped = false;
  WaitList sleeper;
  Hook turn_ended{Callback::to<&Flusher::wake>(this)};
  Task<void> task;  // Last, since it uses the others.
};

BatchPump::BatchPump(std::function<void(TaskGroup&)> flush, const std::source_location& place)
    : flusher_(std::make_unique<Flusher>(std::move(flush), place)) {}

// The last batches may call request(), so they must end while flusher_ is whole.
BatchPump::~BatchPump() {
  flusher_->stopped = true;
  flusher_->wake();
  const Task<void> joined = std::move(flusher_->task);
}

bool BatchPump::request() {
  if (Scheduler::current() != flusher_->loop) {
    throw std::logic_error("fanout: a Loader may be used only on the loop that made it");
  }
  if (flusher_->stopped) return false;
  flusher_->loop->at_end_of_turn(flusher_->turn_ended);
  return true;
}

}  // namespace fanout::internal
