#include "fanout/loop/internal/shared_loop.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <memory>
#include <thread>

#include "fanout/base/thread.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"

namespace fanout {
namespace internal {
namespace {

class SharedLoop {
 public:
  Scheduler& scheduler() const { return *scheduler_; }

  void stop() {
    // Neither the thread itself nor a forked child can wait for it.
    if (Scheduler::current() == scheduler_.get() || getpid() != process_) return;
    (void)scheduler_->schedule(stop_);
    thread_.join();
  }

 private:
  void run() {
    for (const Scheduler::Driver driver(*scheduler_);
         !stopping_ || !scheduler_->pending_writes().none();) {
      driver.run_one();
    }
    scheduler_->close();
  }

  void begin_stopping() { stopping_ = true; }

  const std::shared_ptr<Scheduler> scheduler_ = std::make_shared<Scheduler>(nullptr, LoopOptions());
  const pid_t process_ = getpid();
  Hook stop_{Callback::to<&SharedLoop::begin_stopping>(this)};
  bool stopping_ = false;
  std::thread thread_ = start_thread("fanout", [this] { run(); });
};

std::atomic<SharedLoop*> started = nullptr;

}  // namespace

Scheduler& shared_loop() {
  static Scheduler& scheduler = []() -> Scheduler& {
    started = new SharedLoop;
    (void)std::atexit([] { started.load()->stop(); });
    return started.load()->scheduler();
  }();
  return scheduler;
}

Scheduler& nearest_loop() {
  Scheduler* own = Scheduler::current();
  return own != nullptr ? *own : shared_loop();
}

}  // namespace internal

bool drain(Duration timeout) {
  const internal::SharedLoop* loop = internal::started;
  if (loop == nullptr) return true;
  const Scope scope({.timeout = timeout, .shield = true});
  return loop->scheduler().pending_writes().wait() == internal::Wake::kSignalled;
}

}  // namespace fanout
