#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "fanout/base/hook.h"
#include "fanout/loop/internal/context.h"
#include "fanout/loop/internal/scheduler/loop_metrics.h"
#include "fanout/loop/internal/scheduler/pending_writes.h"
#include "fanout/loop/internal/scheduler/reactor.h"
#include "fanout/loop/internal/stack/stack_pool.h"
#include "fanout/loop/internal/timer.h"
#include "fanout/loop/options.h"

namespace fanout::internal {

// The inside of a Loop. It works in turns, each one Asio handler: run the ready jobs in order, fire
// the timers that were due before sockets were last read, then run the end-of-turn jobs, which
// write to sockets. Functions are for the loop's thread unless they say otherwise.
//
// Other threads hold it by shared_ptr. Once closed it is an empty shell that refuses jobs.
class Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  Scheduler(boost::asio::io_context* borrowed, const LoopOptions& options);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  // The loop whose coroutine or handler is the caller, or null on an ordinary thread.
  static Scheduler* current();

  const LoopOptions& options() const { return options_; }
  boost::asio::io_context& io_context() const { return reactor_->io_context(); }
  PendingWrites& pending_writes() { return pending_writes_; }
  TimePoint now() const;

  // Queues `job`, which may not be queued already. From any thread. False if the loop has closed.
  [[nodiscard]] bool schedule(Hook& job) { return current() == this ? enqueue(job) : post(job); }

  // Takes back a job that another thread may have scheduled. Any other needs only Hook::unlink.
  void revoke(Hook& job);

  // Queues `job` so that sockets are served before it runs.
  void schedule_next_turn(Hook& job);

  // Runs `job` once everything that is ready has suspended. Does nothing if it is queued already.
  void at_end_of_turn(Hook& job);

  // Sets or moves `timer`. Of those due at one instant, lower ranks fire first.
  void set_timer(Timer& timer, TimePoint when, std::uint32_t rank = 0);

  // For the timer that was due at `due`: no later one fires until sockets have been read again.
  void read_sockets_after(TimePoint due);

  // Runs `hook` when the loop shuts down, unless it is unlinked first.
  void on_shutdown(Hook& hook) { shutdown_hooks_.push_back(hook); }
  bool closing() const { return closing_; }

  // Work in progress. It keeps a borrowed io_context running, and close() from returning.
  void add_work();
  void remove_work();

  // Whether no coroutine, job or call with side effects is left.
  bool has_finished() const { return !has_coroutines() && !has_jobs() && pending_writes_.none(); }

  // Work on another thread that virtual time stands still for.
  void pause_virtual_time() { ++clock_pauses_; }
  void resume_virtual_time();

  // Has the thread keep spare memory for a while, and at most until the loop stops running.
  void keep_spares();

  // For Coroutine.
  std::span<std::byte> acquire_stack();
  void release_stack(std::span<std::byte> stack);
  Duration begin_slice() const;
  void end_slice(const Coroutine& runner, Duration begun);

  // While one lives, the calling thread is the loop's, and runs it by calling run_one().
  class Driver {
   public:
    // Throws std::logic_error if this thread may not run the loop.
    explicit Driver(Scheduler& scheduler);
    Driver(const Driver&) = delete;
    Driver& operator=(const Driver&) = delete;
    ~Driver();

    void run_one() const { scheduler_.reactor_->run_one(); }

   private:
    Scheduler& scheduler_;
    std::optional<PlainHandler> handler_;
  };

  // Cancels everything, runs until it has ended, and lets go of the io_context.
  void close();

  // From any thread: whether only the caller could run this loop, and is not doing so.
  bool left_by_this_thread() const;

 private:
  bool has_coroutines() const { return coroutines_ > 0; }
  bool has_jobs() const { return !ready_.empty() || !end_of_turn_.empty(); }
  bool enqueue(Hook& job);
  bool post(Hook& job);
  void request_turn();
  void take_inbox();
  void requested_turn();
  void turn();
  void run_ready(std::size_t& budget);
  void plan_next_turn();
  void timer_rang();
  void sockets_were_read();
  void advance_virtual_time();
  void trim_stacks();
  void drop_spares();
  bool adopt_this_thread();
  bool close_if_idle();

  const LoopOptions options_;
  std::optional<Reactor> reactor_;
  std::optional<StackPool> stacks_;
  Context handler_context_;
  std::atomic<std::thread::id> thread_;
  std::atomic<bool> driven_ = false;  // There is a Driver.
  const bool borrowed_;
  bool closing_ = false;

  List<Hook> ready_;
  List<Hook> next_turn_;  // Empty between turns.
  List<Hook> end_of_turn_;
  List<Hook> shutdown_hooks_;
  bool in_turn_ = false;
  bool turn_requested_ = false;
  std::size_t work_ = 0;
  std::size_t coroutines_ = 0;
  Duration reported_stalls_{};  // Slices nest, and a stall is laid to the innermost alone.

  TimerHeap timers_;
  Timer trim_timer_{Callback::to<&Scheduler::trim_stacks>(this)};
  Timer spares_timer_{Callback::to<&Scheduler::drop_spares>(this)};
  TimePoint alarm_ = kNever;      // When the reactor will next ring.
  TimePoint rang_at_;             // When it last did.
  TimePoint sockets_read_until_;  // Timers up to here may fire. In virtual time, the clock itself.
  std::size_t clock_pauses_ = 0;
  std::size_t idle_checks_ = 0;

  std::mutex inbox_mutex_;  // Guards the next two.
  List<Hook> inbox_;
  bool inbox_closed_ = false;

  PendingWrites pending_writes_;
  LoopMetrics metrics_{*this};
};

}  // namespace fanout::internal
