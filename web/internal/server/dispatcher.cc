#include "fanout/web/internal/server/dispatcher.h"

#include <unistd.h>

#include <chrono>
#include <ctime>
#include <utility>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/web/internal/server/connection.h"

namespace fanout::web::internal {
namespace {

using fanout::internal::Metric;
using Activity = ConnectionSet::Activity;

constexpr Metric kConnections{Metric::Type::kGauge, "fanout_http_connections",
                              "Connections that a Server has open."};
constexpr Metric kInFlight{Metric::Type::kGauge, "fanout_http_requests_in_flight",
                           "Requests that a Server has started and not finished."};
constexpr Metric kQueueWait{Metric::Type::kHistogram, "fanout_http_queue_wait_seconds",
                            "From a request's last byte to the start of its handler."};

// An unfinished request that has been silent for this long gives way to one that is arriving.
constexpr Duration kStalled = std::chrono::seconds(1);

Duration thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

Dispatcher::Dispatcher(ServerState& server, fanout::internal::Scheduler& scheduler)
    : server_(server),
      scheduler_(scheduler),
      queue_(
          server.options.max_queue_wait, server.router.route_count() + 1,
          [&scheduler] { return scheduler.now(); }, thread_cpu_time),
      refusals_(scheduler),
      open_connections_(kConnections),
      requests_in_flight_(kInFlight),
      queue_wait_(kQueueWait) {}

void Dispatcher::adopt(int socket, std::string peer_address, bool is_ipv6) {
  using boost::asio::ip::tcp;
  Socket adopted(scheduler_.io_context());
  boost::system::error_code error;
  adopted.assign(is_ipv6 ? tcp::v6() : tcp::v4(), socket, error);
  if (error) {
    ::close(socket);
    return;
  }
  const auto connection =
      std::make_shared<Connection>(*this, std::move(adopted), std::move(peer_address));
  connection->open();
  if (server_.limits.has_too_many_connections()) evict_one();
}

// The newest connection is idle too, so it is itself the one to go if all the others are busy.
void Dispatcher::evict_one() {
  const ConnectionSet::Member* quietest = connections_.quietest(Activity::kIdle);
  const ConnectionSet::Member* reading = connections_.quietest(Activity::kReading);
  if (reading != nullptr && (quietest == nullptr || reading->last_active < quietest->last_active)) {
    quietest = reading;
  }
  if (quietest != nullptr) quietest->connection->evict(Refusal::kConnectionLimit);
}

bool Dispatcher::make_room_for_bytes(const Connection& asker, std::size_t bytes) {
  while (server_.limits.has_too_many_bytes(bytes)) {
    const ConnectionSet::Member& quietest = *connections_.quietest(Activity::kReading);
    if (quietest.connection.get() == &asker) return false;
    if (scheduler_.now() - quietest.last_active < kStalled) return false;
    quietest.connection->evict(Refusal::kBufferLimit);
  }
  return true;
}

void Dispatcher::drain() {
  is_draining_ = true;
  for (const auto& connection : connections_.all()) connection->drain();
}

void Dispatcher::close_all() {
  for (const auto& connection : connections_.all()) connection->close();
}

ConnectionSet::Handle Dispatcher::add(std::shared_ptr<Connection> connection) {
  server_.limits.add_connection();
  open_connections_.add();
  return connections_.add(std::move(connection));
}

void Dispatcher::remove(Connection& connection, ConnectionSet::Handle handle) {
  server_.limits.remove_connection();
  open_connections_.add(-1);
  queue_.remove(connection);
  connections_.remove(handle);
}

void Dispatcher::enqueue(Connection& connection, const RouteInfo* route, TimePoint arrived) {
  queue_.push(connection, slot_of(route), is_sheddable(route), arrived);
  request_round();
}

std::optional<Refusal> Dispatcher::start_request(const RouteInfo* route, std::size_t bytes,
                                                 Duration waited) {
  if (const auto refusal = server_.limits.start_request(route, bytes)) return refusal;
  requests_in_flight_.add();
  if (fanout::internal::counts_metrics()) queue_wait_.observe(waited);
  return std::nullopt;
}

void Dispatcher::end_request(const Connection& connection, const RouteInfo* route,
                             std::size_t bytes) {
  server_.limits.end_request(route, bytes);
  requests_in_flight_.add(-1);
  queue_.finished(connection);
  if (round_timer_.armed()) request_round();  // The pacer may have room again.
}

void Dispatcher::request_round() {
  round_timer_.cancel();
  if (!round_.linked()) scheduler_.schedule_next_turn(round_);
}

void Dispatcher::run_round() {
  const TimePoint next = queue_.run_round();
  if (next == kNever || round_.linked()) return;
  if (next <= scheduler_.now()) return request_round();
  scheduler_.set_timer(round_timer_, next);
}

}  // namespace fanout::web::internal
