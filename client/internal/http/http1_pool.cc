#include "fanout/client/internal/http/http1_pool.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

// More at once could overflow the server's backlog, and a dropped SYN costs a second.
constexpr std::size_t kMostDialing = 64;

std::size_t above(std::size_t a, std::size_t b) { return a > b ? a - b : 0; }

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
  auto found = lanes_.find(attempt.head().path);
  if (found == lanes_.end()) {
    AttemptQueue::Owner& owner = *this;
    found = lanes_.try_emplace(std::string(attempt.head().path), owner).first;
  }
  MethodLane& lane = found->second;
  // Those that can be given a connection do not count as queued. And a slow method that has filled
  // the queue does not shut the others out of the connections that it had to leave free.
  const bool is_full = above(queued() + 1, unused_connections()) > options_->max_queued_calls;
  if (is_full && (lane.queue.size() >= allowance(lane) || claims() >= unused_connections())) {
    return nullptr;
  }
  auto* exchange = new Http1Exchange(attempt, lane, arrivals_++);
  lane.queue.push(*exchange);
  return exchange;
}

void Http1Pool::adopt(std::unique_ptr<Pipe> pipe) {
  connection_changed(add_connection(std::move(pipe)), Phase::kOpening, {});
}

void Http1Pool::request_flush() { loop_.at_end_of_turn(flush_job_); }

std::string Http1Pool::queue_waits_for() const {
  if (connectivity_.dialing() > 0 || connectivity_.pausing()) return "another connection";
  return absl::StrCat("one of max_connections (", options_->max_http1_connections, ") to be free");
}

void Http1Pool::flush() {
  send_queued();
  for (auto& [name, lane] : lanes_) lane.queue.end_round();
  if (connections_.size() > connectivity_.open() + connectivity_.dialing()) {
    std::erase_if(connections_, [](const auto& c) { return c->phase() == Phase::kClosed; });
  }
  for (std::size_t wanted = connections_wanted(); wanted > 0; --wanted) add_connection(nullptr);
  if (state() == ConnectionState::kReady) return;
  for (auto& [name, lane] : lanes_) lane.queue.return_all();
}

void Http1Pool::send_queued() {
  sendable_.clear();
  for (auto& [name, lane] : lanes_) {
    if (!lane.queue.empty()) sendable_.push_back(&lane);
  }
  if (sendable_.empty()) return;
  const TimePoint time = loop_.now();
  while (MethodLane* lane = idle_.empty() ? nullptr : oldest_lane()) {
    std::unique_ptr<Http1Exchange> exchange(static_cast<Http1Exchange*>(
        lane->queue.take(std::min(idle_.size(), allowance(*lane)), time)));
    if (!exchange) {
      std::erase(sendable_, lane);
      continue;
    }
    // One that is unfit closes, and so leaves the list.
    while (!idle_.empty() && !idle_.back()->is_fit_for(*exchange->attempt(), time)) {
    }
    if (idle_.empty()) return exchange->end(connection_went_first());
    Http1Connection* connection = idle_.back();
    idle_.pop_back();
    connection->send(std::move(exchange));
  }
}

// Of those that may take a connection, the one whose next attempt came first. Null if there is
// none.
MethodLane* Http1Pool::oldest_lane() {
  std::erase_if(sendable_, [&](const MethodLane* lane) {
    return lane->queue.front() == nullptr || allowance(*lane) == 0;
  });
  const auto oldest = std::ranges::min_element(sendable_, {}, [](const MethodLane* lane) {
    return static_cast<const Http1Exchange*>(lane->queue.front())->number();
  });
  return oldest != sendable_.end() ? *oldest : nullptr;
}

std::size_t Http1Pool::queued() const {
  std::size_t attempts = 0;
  for (const auto& [name, lane] : lanes_) attempts += lane.queue.size();
  return attempts;
}

// Of max_connections, whether they are idle or have yet to be dialled.
std::size_t Http1Pool::unused_connections() const {
  return above(options_->max_http1_connections, connectivity_.open() - idle_.size());
}

// How many more connections a method may take. Its first needs only a free one. After that it may
// hold at most four times as many as it leaves free, so that a slow method never takes them all.
std::size_t Http1Pool::allowance(const MethodLane& lane) const {
  constexpr std::size_t kRatio = 4;
  const std::size_t free = std::min<std::size_t>(unused_connections(), UINT32_MAX);
  // The largest n for which connections + n <= kRatio * (free - n).
  const std::size_t more = above(kRatio * free, lane.connections) / (kRatio + 1);
  return lane.connections == 0 && free > 0 ? std::max<std::size_t>(more, 1) : more;
}

// How many of the queued attempts are within their methods' allowances.
std::size_t Http1Pool::claims() const {
  std::size_t attempts = 0;
  for (const auto& [name, lane] : lanes_) attempts += std::min(lane.queue.size(), allowance(lane));
  return attempts;
}

// One to begin with, and then one for each claim.
std::size_t Http1Pool::connections_wanted() const {
  const std::size_t dialing = connectivity_.dialing();
  if (state() == ConnectionState::kConnecting) return dialing == 0 ? 1 : 0;
  if (state() != ConnectionState::kReady || connectivity_.pausing()) return 0;
  return std::min({above(claims(), dialing + idle_.size()), above(kMostDialing, dialing),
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
  if (!is_idle || queued() > 0) request_flush();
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
