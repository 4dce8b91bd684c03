#include "fanout/loop/internal/scheduler.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <stdexcept>
#include <utility>

#include "fanout/base/spares.h"
#include "fanout/base/text.h"
#include "fanout/loop/internal/coroutine.h"
#include "fanout/loop/internal/scheduler/borrowed_loops.h"
#include "fanout/loop/log.h"

namespace fanout {

TimePoint now() {
  const internal::Scheduler* scheduler = internal::Scheduler::current();
  return scheduler != nullptr ? scheduler->now() : std::chrono::steady_clock::now();
}

namespace internal {
namespace {

// Coroutines that keep waking one another give way to sockets after this many jobs.
constexpr std::size_t kJobsPerTurn = 16384;
constexpr std::size_t kSmallestStack = std::size_t{32} * 1024;
constexpr auto kTrimInterval = std::chrono::seconds(2);

// Good to a few milliseconds, and cheap enough to read at every switch.
Duration coarse_clock() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

Scheduler::Scheduler(boost::asio::io_context* borrowed, const LoopOptions& options)
    : options_(options),
      borrowed_(borrowed != nullptr),
      sockets_read_until_(std::chrono::steady_clock::now()) {
  if (options.stack_bytes < kSmallestStack) {
    throw std::invalid_argument(absl::StrCat("fanout: LoopOptions::stack_bytes is ",
                                             options.stack_bytes, ", below ", kSmallestStack));
  }
  reactor_.emplace(borrowed);
  stacks_.emplace(options.stack_bytes);
  if (borrowed_) add_borrowed_loop(*this, *reactor_);
}

Scheduler::~Scheduler() = default;

Scheduler* Scheduler::current() {
  Scheduler* scheduler = this_thread().scheduler;
  return scheduler != nullptr ? scheduler : borrowed_loop_of_this_thread();
}

TimePoint Scheduler::now() const {
  return options_.virtual_time ? sockets_read_until_ : std::chrono::steady_clock::now();
}

bool Scheduler::enqueue(Hook& job) {
  ready_.push_back(job);
  request_turn();
  return true;
}

bool Scheduler::post(Hook& job) {
  const std::lock_guard lock(inbox_mutex_);
  if (inbox_closed_) return false;
  if (inbox_.empty()) reactor_->post(Callback::to<&Scheduler::take_inbox>(this));
  inbox_.push_back(job);
  return true;
}

void Scheduler::revoke(Hook& job) {
  const std::lock_guard lock(inbox_mutex_);
  job.unlink();
}

void Scheduler::schedule_next_turn(Hook& job) {
  (in_turn_ ? next_turn_ : ready_).push_back(job);
  request_turn();
}

void Scheduler::at_end_of_turn(Hook& job) {
  if (job.linked()) return;
  end_of_turn_.push_back(job);
  request_turn();
}

void Scheduler::set_timer(Timer& timer, TimePoint when, std::uint32_t rank) {
  timers_.add(timer, when, rank);
  if (when < alarm_) request_turn();
}

void Scheduler::read_sockets_after(TimePoint due) {
  if (!options_.virtual_time) rang_at_ = sockets_read_until_ = due;
}

void Scheduler::add_work() {
  if (work_++ == 0 && borrowed_) request_turn();
}

void Scheduler::remove_work() {
  if (--work_ == 0 && borrowed_) request_turn();
}

void Scheduler::resume_virtual_time() {
  --clock_pauses_;
  request_turn();
}

void Scheduler::keep_spares() {
  if (options_.virtual_time) return;
  spares::keep();
  if (!spares_timer_.armed()) set_timer(spares_timer_, now() + spares::kLife);
}

void Scheduler::drop_spares() {
  spares_timer_.cancel();
  spares::drop_all();
}

std::span<std::byte> Scheduler::acquire_stack() {
  keep_spares();
  const std::span<std::byte> stack = stacks_->acquire();
  metrics_.set_coroutines(++coroutines_);
  add_work();
  return stack;
}

void Scheduler::release_stack(std::span<std::byte> stack) {
  stacks_->release(stack);
  metrics_.set_coroutines(--coroutines_);
  remove_work();
  if (stacks_->has_surplus() && !trim_timer_.armed()) trim_stacks();
}

void Scheduler::trim_stacks() {
  if (options_.virtual_time) return;
  stacks_->trim();
  if (stacks_->has_surplus()) set_timer(trim_timer_, now() + kTrimInterval);
}

Duration Scheduler::begin_slice() const { return coarse_clock() - reported_stalls_; }

void Scheduler::end_slice(const Coroutine& runner, Duration begun) {
  const Duration held = begin_slice() - begun;
  if (held < options_.stall_warning) return;
  reported_stalls_ += held;
  report(Diagnostic::Kind::kStalledLoop,
         absl::StrCat("the coroutine started here held its loop for ", to_string(held),
                      "; move blocking or long work to fanout::offload"),
         runner.place());
}

void Scheduler::request_turn() {
  if (in_turn_ || turn_requested_) return;
  turn_requested_ = true;
  reactor_->post(Callback::to<&Scheduler::requested_turn>(this));
}

void Scheduler::requested_turn() {
  turn_requested_ = false;
  turn();
}

void Scheduler::take_inbox() {
  std::unique_lock lock(inbox_mutex_);
  ready_.splice_back(inbox_);
  lock.unlock();
  turn();
}

void Scheduler::turn() {
  if (!driven_ && !adopt_this_thread()) {
    report(Diagnostic::Kind::kWarning, "a Loop's io_context must be run by one thread only");
    std::abort();
  }
  const PlainHandler handler(*this, handler_context_);
  in_turn_ = true;
  metrics_.turn_began();
  std::size_t budget = kJobsPerTurn;
  run_ready(budget);
  // What one timer sets off comes to rest before the next fires.
  for (std::size_t left = timers_.size() + kJobsPerTurn;
       left > 0 && timers_.earliest() <= sockets_read_until_; --left) {
    timers_.fire_earliest();
    budget += 4;
    run_ready(budget);
  }
  run_all(end_of_turn_);
  ready_.splice_back(next_turn_);
  in_turn_ = false;
  plan_next_turn();
}

void Scheduler::run_ready(std::size_t& budget) {
  for (; budget > 0 && !ready_.empty(); --budget) ready_.pop_front()->run();
}

void Scheduler::plan_next_turn() {
  if (!driven_) reactor_->set_busy(work_ > 0);
  if (!driven_ && work_ == 0) metrics_.pause();
  const TimePoint earliest = timers_.earliest();
  if (!ready_.empty() || earliest <= sockets_read_until_) request_turn();
  if (options_.virtual_time) {
    ++idle_checks_;
    reactor_->post_after_sockets(Callback::to<&Scheduler::advance_virtual_time>(this));
  } else if (earliest < alarm_) {
    alarm_ = earliest;
    reactor_->wake_at(alarm_, Callback::to<&Scheduler::timer_rang>(this));
  }
}

void Scheduler::timer_rang() {
  if (rang_at_ > sockets_read_until_) return;  // The last ring is still being answered.
  rang_at_ = now();
  reactor_->post_after_sockets(Callback::to<&Scheduler::sockets_were_read>(this));
}

void Scheduler::sockets_were_read() {
  sockets_read_until_ = rang_at_;
  alarm_ = kNever;
  turn();
}

// Only the check that follows the latest turn finds the loop idle.
void Scheduler::advance_virtual_time() {
  if (--idle_checks_ > 0 || turn_requested_ || clock_pauses_ > 0 || work_ == 0) return;
  if (timers_.earliest() == kNever) return;
  if (const std::lock_guard lock(inbox_mutex_); !inbox_.empty()) return;
  sockets_read_until_ = std::max(sockets_read_until_, timers_.earliest());
  turn();
}

bool Scheduler::adopt_this_thread() {
  const std::thread::id self = std::this_thread::get_id();
  if (thread_.load(std::memory_order_relaxed) == self) return true;
  if (has_coroutines() && !closing_) return false;
  thread_ = self;
  return true;
}

bool Scheduler::left_by_this_thread() const {
  return !borrowed_ && !driven_ && thread_ == std::this_thread::get_id();
}

Scheduler::Driver::Driver(Scheduler& scheduler) : scheduler_(scheduler) {
  if (current() == &scheduler || (current() != nullptr && !scheduler.closing_)) {
    throw std::logic_error(
        "fanout: a Loop cannot be run, or destroy itself, on a loop's thread; use fanout::async or "
        "fanout::spawn");
  }
  if (scheduler.driven_.exchange(true)) throw std::logic_error("fanout: this Loop is running");
  if (!scheduler.adopt_this_thread()) {
    scheduler.driven_ = false;
    throw std::logic_error("fanout: this Loop has coroutines that belong to another thread");
  }
  handler_.emplace(scheduler, scheduler.handler_context_);
  scheduler.reactor_->set_busy(true);
  const std::lock_guard lock(scheduler.inbox_mutex_);
  scheduler.ready_.splice_back(scheduler.inbox_);
  scheduler.request_turn();
}

Scheduler::Driver::~Driver() {
  scheduler_.drop_spares();  // No timer will fire until the loop is run again.
  scheduler_.metrics_.pause();
  scheduler_.reactor_->set_busy(scheduler_.work_ > 0);
  scheduler_.driven_ = false;
}

bool Scheduler::close_if_idle() {
  run_all(shutdown_hooks_);
  if (work_ > 0 || has_jobs()) return false;
  const std::lock_guard lock(inbox_mutex_);
  inbox_closed_ = inbox_.empty();
  return inbox_closed_;
}

void Scheduler::close() {
  closing_ = true;
  for (const Driver driver(*this); !close_if_idle();) driver.run_one();
  if (borrowed_) remove_borrowed_loop(*this);
  timers_.clear();
  reactor_.reset();
  stacks_.reset();
}

}  // namespace internal
}  // namespace fanout
