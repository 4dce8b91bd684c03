#include "fanout/web/internal/server/worker.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <functional>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"

namespace fanout::web::internal {
namespace {

using fanout::internal::after;
using fanout::internal::Scheduler;

thread_local const Worker* worker_of_this_thread = nullptr;

}  // namespace

Worker::Worker(boost::asio::ip::tcp::acceptor& port, fanout::internal::Acceptor::Peers& acceptors)
    : acceptor_(io_, port, acceptors) {}

const Worker* Worker::current() { return worker_of_this_thread; }

void Worker::run(ServerState& server) {
  server_ = &server;
  worker_of_this_thread = this;
  // The loop's destructor runs the remaining handlers to their end, and they use the dispatcher.
  const absl::Cleanup after_loop = [this] {
    dispatcher_.reset();
    worker_of_this_thread = nullptr;
  };
  Loop loop(io_, server.options.loop);
  scheduler_ = &loop.scheduler();
  dispatcher_.emplace(server, *scheduler_);

  const Scheduler::Driver driver(*scheduler_);
  const absl::Cleanup before_loop_ends = [this] { stop(); };
  if (server.start_hooks.empty()) {
    start_serving();
  } else {
    loop.spawn([this] { run_start_hooks(); });
  }
  while (!has_finished()) driver.run_one();
  if (failure_) std::rethrow_exception(failure_);
}

void Worker::run_start_hooks() {
  try {
    const Scope until_shutdown({.stop_token = shutdown_token()});
    for (const auto& hook : server_->start_hooks) hook();
  } catch (...) {
    // A hook that a shutdown has cancelled did not fail.
    if (phase_ == Phase::kStarting) failure_ = std::current_exception();
    return;
  }
  if (phase_ == Phase::kStarting) start_serving();
}

void Worker::start_serving() {
  phase_ = Phase::kServing;
  acceptor_.start(*scheduler_, std::bind_front(&Dispatcher::adopt, &*dispatcher_));
}

void Worker::shut_down(Duration grace, Duration delay) {
  boost::asio::post(io_, [this, grace, delay] {
    if (phase_ == Phase::kStopped) return;
    const TimePoint now = scheduler_->now();
    // A loop that has not begun to serve has no traffic to wait for.
    drain_at_ = std::min(drain_at_, phase_ == Phase::kServing ? after(now, delay) : now);
    stop_at_ = std::min(stop_at_, after(now, grace));
    scheduler_->set_timer(drain_timer_, drain_at_);
    scheduler_->set_timer(stop_timer_, stop_at_);
  });
}

void Worker::drain() {
  if (phase_ == Phase::kDraining) return;
  phase_ = Phase::kDraining;
  acceptor_.stop_accepting();
  dispatcher_->drain();
  scheduler_->cancel_background();
  shutdown_.request_stop();
}

// The loop's destructor cancels the handlers.
void Worker::stop() {
  phase_ = Phase::kStopped;
  drain_timer_.cancel();
  stop_timer_.cancel();
  acceptor_.close();
  dispatcher_->close_all();
  shutdown_.request_stop();
}

bool Worker::has_finished() const {
  if (phase_ == Phase::kStopped || failure_) return true;
  return phase_ == Phase::kDraining && !acceptor_.has_handoffs() &&
         !dispatcher_->has_connections() && scheduler_->has_finished();
}

}  // namespace fanout::web::internal
