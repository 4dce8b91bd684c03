#include "fanout/loop/internal/shared_loop.h"

#include <cstdlib>
#include <memory>
#include <thread>

#include "fanout/base/thread.h"
#include "fanout/loop/internal/fork.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/thread_signal.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"

namespace fanout {
namespace internal {
namespace {

void stop_at_exit();

class SharedLoop {
 public:
  SharedLoop() { [[maybe_unused]] static const int registered = std::atexit(stop_at_exit); }

  Scheduler& scheduler() const { return *scheduler_; }

  void stop() {
    if (Scheduler::current() == scheduler_.get()) return;  // A thread cannot wait for itself.
    (void)scheduler_->schedule(stop_);
    thread_.join();
  }

 private:
  void run() {
    {
      const Scheduler::Driver driver(*scheduler_);
      running_.post();
      while (!stopping_ || !scheduler_->pending_writes().none()) driver.run_one();
    }
    scheduler_->close();
  }

  // Waits for the loop to run, since only then would a child of fork() know it for the parent's.
  std::thread start() {
    std::thread thread = start_thread("fanout", [this] { run(); });
    running_.wait_until(kNever);
    return thread;
  }

  void begin_stopping() { stopping_ = true; }

  const std::shared_ptr<Scheduler> scheduler_ = Scheduler::make(nullptr, LoopOptions());
  Hook stop_{Callback::to<&SharedLoop::begin_stopping>(this)};
  bool stopping_ = false;
  ThreadSignal running_;
  std::thread thread_ = start();
};

constinit PerProcess<SharedLoop> the_loop;

void stop_at_exit() {
  if (SharedLoop* loop = the_loop.find()) loop->stop();
}

}  // namespace

Scheduler& shared_loop() { return the_loop.get().scheduler(); }

Scheduler& nearest_loop() {
  Scheduler* own = Scheduler::current();
  return own != nullptr ? *own : shared_loop();
}

}  // namespace internal

bool drain(Duration timeout) {
  const internal::SharedLoop* loop = internal::the_loop.find();
  if (loop == nullptr) return true;
  const Scope scope({.timeout = timeout, .shield = true});
  return loop->scheduler().pending_writes().wait();
}

}  // namespace fanout
