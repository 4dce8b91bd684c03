#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "fanout/base/hook.h"
#include "fanout/loop/internal/scheduler/timer.h"
#include "fanout/loop/internal/series.h"
#include "fanout/web/internal/server/connection_set.h"
#include "fanout/web/internal/server/refusals.h"
#include "fanout/web/internal/server/request_queue.h"
#include "fanout/web/internal/server/server_state.h"

namespace fanout::web::internal {

// The traffic of one loop: it keeps the connections within the server's limits, and runs the queue
// of their requests. For the loop's thread only.
class Dispatcher {
 public:
  Dispatcher(ServerState& server, fanout::internal::Scheduler& scheduler);

  // Takes over an accepted socket.
  void adopt(int socket, std::string peer_address, bool is_ipv6);

  // Lets each connection finish one more request at most.
  void drain();
  void close_all();
  [[nodiscard]] bool is_draining() const { return is_draining_; }
  [[nodiscard]] bool has_connections() const { return connections_.size() > 0; }

  // The rest is for Connection.
  ServerState& server() { return server_; }
  fanout::internal::Scheduler& scheduler() { return scheduler_; }
  ConnectionSet& connections() { return connections_; }
  RefusalLog& refusals() { return refusals_; }

  ConnectionSet::Handle add(std::shared_ptr<Connection> connection);
  void remove(Connection& connection, ConnectionSet::Handle handle);

  // Whether `asker`, whose unfinished request holds `bytes`, may read on.
  bool make_room_for_bytes(const Connection& asker, std::size_t bytes);

  void enqueue(Connection& connection, const RouteInfo* route, TimePoint arrived);
  [[nodiscard]] std::optional<Refusal> start_request(const RouteInfo* route, std::size_t bytes,
                                                     Duration waited);
  void end_request(const Connection& connection, const RouteInfo* route, std::size_t bytes);

 private:
  using Callback = fanout::internal::Callback;

  void evict_one();
  void request_round();
  void run_round();

  ServerState& server_;
  fanout::internal::Scheduler& scheduler_;
  bool is_draining_ = false;
  RequestQueue queue_;
  ConnectionSet connections_;
  fanout::internal::Hook round_{Callback::to<&Dispatcher::run_round>(this)};
  fanout::internal::Timer round_timer_{Callback::to<&Dispatcher::request_round>(this)};

  RefusalLog refusals_;
  fanout::internal::Series open_connections_;
  fanout::internal::Series requests_in_flight_;
  fanout::internal::Series queue_wait_;
};

}  // namespace fanout::web::internal
