#include "fanout/web/internal/server/worker.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <utility>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/loop.h"
#include "fanout/web/draining.h"
#include "fanout/web/internal/server/connection.h"

namespace fanout::web::internal {

using fanout::internal::after;
using fanout::internal::Metric;
using fanout::internal::Scheduler;

constexpr Metric kConnections{Metric::Type::kGauge, "fanout_http_connections",
                              "Connections that a Server has open."};

thread_local const std::stop_source* shutdown_of_this_thread = nullptr;

Worker::Worker(Site& site) : site_(site), open_connections_(kConnections) {}

void Worker::run() {
  shutdown_of_this_thread = &shutdown_;
  const absl::Cleanup forget = [] { shutdown_of_this_thread = nullptr; };
  const Loop loop(io_, site_.options.loop);
  scheduler_ = &loop.scheduler();
  for (const Scheduler::Driver driver(*scheduler_); !has_drained();) driver.run_one();
  grace_timer_.cancel();
}

bool Worker::has_drained() const {
  return out_of_grace_ || (draining_ && connections_.empty() && scheduler_->has_finished());
}

void Worker::adopt(Socket socket) {
  boost::asio::post(io_, [this, socket = std::move(socket)]() mutable {
    if (!out_of_grace_) std::make_shared<Connection>(*this, std::move(socket))->start();
  });
}

void Worker::stop_after(Duration grace) {
  boost::asio::post(io_, [this, grace] {
    grace_end_ = std::min(grace_end_, after(scheduler_->now(), grace));
    scheduler_->set_timer(grace_timer_, grace_end_);
  });
}

void Worker::drain() {
  boost::asio::post(io_, [this] {
    draining_ = true;
    for (Connection* connection = connections_.front(); connection != nullptr;
         connection = connections_.next(*connection)) {
      connection->drain();
    }
    shutdown_.request_stop();
  });
}

// The loop's destructor cancels the handlers.
void Worker::close_all() {
  out_of_grace_ = true;
  while (Connection* connection = connections_.front()) connection->close();
}

}  // namespace fanout::web::internal

bool fanout::web::draining() { return shutdown_token().stop_requested(); }

std::stop_token fanout::web::shutdown_token() {
  const std::stop_source* source = internal::shutdown_of_this_thread;
  return source != nullptr ? source->get_token() : std::stop_token();
}
