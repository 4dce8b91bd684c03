#include "fanout/client/internal/http1/pool.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

// More at once could overflow the server's backlog, and a dropped SYN costs a second.
constexpr std::size_t kMostDialing = 64;

}  // namespace

Http1Pool::Http1Pool(Scheduler& loop, Address address,
                     std::shared_ptr<const ConnectionOptions> options, Callback changed)
    : loop_(loop),
      address_(std::move(address)),
      options_(std::move(options)),
      connectivity_(loop, changed, Callback::to<&Http1Pool::request_flush>(this)) {}

void Http1Pool::connect() {
  connectivity_.connect();
  request_flush();
}

Exchange* Http1Pool::carry(Attempt& attempt) {
  // Those that have a connection, or can be given one, do not count as queued.
  const std::size_t busy = connectivity_.open() - idle_.size();
  const std::size_t room = std::max(options_->max_http1_connections, busy) - busy;
  if (queue_.size() >= room && queue_.size() - room >= options_->max_queued_calls) return nullptr;
  auto* exchange = new Http1Exchange(attempt, queue_);
  queue_.push(*exchange);
  return exchange;
}

void Http1Pool::adopt(std::unique_ptr<Pipe> pipe) {
  connection_changed(add_connection(std::move(pipe)), Phase::kOpening, {});
}

void Http1Pool::request_flush() { loop_.at_end_of_turn(flush_job_); }

std::string Http1Pool::queue_waits_for() const {
  if (connectivity_.open() < options_->max_http1_connections) return "another connection";
  return absl::StrCat("one of max_connections (", options_->max_http1_connections, ") to be free");
}

void Http1Pool::flush() {
  if (!queue_.empty()) send_queued();
  queue_.end_round();
  if (connections_.size() > connectivity_.open() + connectivity_.dialing()) {
    std::erase_if(connections_, [](const auto& c) { return c->phase() == Phase::kClosed; });
  }
  for (std::size_t wanted = connections_wanted(); wanted > 0; --wanted) add_connection(nullptr);
  if (state() != ConnectionState::kReady) queue_.return_all();
}

void Http1Pool::send_queued() {
  const TimePoint time = loop_.now();
  while (!idle_.empty()) {
    std::unique_ptr<Http1Exchange> exchange(
        static_cast<Http1Exchange*>(queue_.take(idle_.size(), time)));
    if (!exchange) return;
    const Head& head = exchange->attempt()->head();
    // One that is unfit closes, and so leaves the list.
    while (!idle_.empty() && !idle_.back()->is_fit_for(head, time)) {
    }
    if (idle_.empty()) return exchange->end(connection_went_first());
    Http1Connection* connection = idle_.back();
    idle_.pop_back();
    connection->send(std::move(exchange));
  }
}

// One to begin with, and then one for each attempt that waits.
std::size_t Http1Pool::connections_wanted() const {
  const std::size_t dialing = connectivity_.dialing();
  if (state() == ConnectionState::kConnecting) return dialing == 0 ? 1 : 0;
  if (state() != ConnectionState::kReady || connectivity_.pausing()) return 0;
  const auto above = [](std::size_t a, std::size_t b) { return a > b ? a - b : 0; };
  return std::min({above(queue_.size(), dialing + idle_.size()), above(kMostDialing, dialing),
                   above(options_->max_http1_connections, dialing + connectivity_.open())});
}

Http1Connection& Http1Pool::add_connection(std::unique_ptr<Pipe> open) {
  Http1Connection::Owner& owner = *this;
  connections_.push_back(
      std::make_unique<Http1Connection>(loop_, address_, *options_, owner, std::move(open)));
  connectivity_.dial_started();
  return *connections_.back();
}

void Http1Pool::connection_changed(Http1Connection& connection, Phase was,
                                   const absl::Status& cause) {
  const bool is_idle = connection.phase() == Phase::kIdle;
  if (is_idle) idle_.push_back(&connection);
  if (was == Phase::kIdle) std::erase(idle_, &connection);
  if (!is_idle || !queue_.empty()) request_flush();
  if (was == Phase::kOpening) {
    is_idle ? connectivity_.dial_succeeded() : connectivity_.dial_failed(cause);
  } else if (!is_idle) {
    // One that the pool has closed by choice says nothing against the server.
    connectivity_.connection_ended(cause, /*used=*/!connection.unused() || cause.ok());
  }
}

// The others have mostly been idle for longer still, so the call is not sent again on one of those.
void Http1Pool::found_stale() {
  while (!idle_.empty()) idle_.back()->close();
}

}  // namespace fanout::internal
