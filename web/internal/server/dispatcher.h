#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "fanout/base/hook.h"
#include "fanout/loop/internal/scheduler/timer.h"
#include "fanout/loop/internal/series.h"
#include "fanout/web/internal/server/backlog.h"
#include "fanout/web/internal/server/refusals.h"
#include "fanout/web/internal/server/request_queue.h"
#include "fanout/web/internal/server/server_state.h"

namespace fanout::web::internal {

class ServerConnection;
class ServerRequest;

// A place in a List for an object that is a Link already.
template <class T>
struct Listed : fanout::internal::Link {
  explicit Listed(T& owner) : item(owner) {}

  T& item;
};

// The traffic of one loop: it keeps the connections within the server's limits, and runs the queue
// of their requests. For the loop's thread only.
class Dispatcher {
 public:
  Dispatcher(ServerState& server, fanout::internal::Scheduler& scheduler);

  // Takes over an accepted socket.
  void adopt(int socket, std::string peer_address);

  // Lets each connection finish the requests that it has, or that are on their way.
  void drain();
  void close_all();
  [[nodiscard]] bool is_draining() const { return is_draining_; }
  [[nodiscard]] bool has_connections() const { return !spare_.empty() || !busy_.empty(); }

  // The rest is for connections and their requests.
  ServerState& server() { return server_; }
  fanout::internal::Scheduler& scheduler() { return scheduler_; }
  Backlogs& backlogs() { return backlogs_; }
  RefusalLog& refusals() { return refusals_; }

  // A connection is busy if closing it would cost its client a response.
  void note_activity(Listed<ServerConnection>& connection, bool is_busy);
  void remove(Listed<ServerConnection>& connection);

  // An unfinished request has just received bytes.
  void note_arriving(Listed<ServerRequest>& request);

  // Whether `asker`, which holds `bytes` of max_buffered_bytes, may keep them.
  bool make_room_for_bytes(const ServerRequest& asker, std::size_t bytes);

  void enqueue(RequestQueue::Entry& request, const RouteInfo* route, TimePoint arrived);
  void dequeue(RequestQueue::Entry& request) { queue_.remove(request); }
  [[nodiscard]] std::optional<Refusal> start_request(const Demand& demand, Duration waited);
  void end_request(const RequestQueue::Entry& request, const Demand& demand);

 private:
  using Callback = fanout::internal::Callback;
  template <class T>
  using List = fanout::internal::List<Listed<T>>;

  [[nodiscard]] std::vector<ServerConnection*> connections() const;
  void request_round();
  void run_round();

  ServerState& server_;
  fanout::internal::Scheduler& scheduler_;
  bool is_draining_ = false;
  RequestQueue queue_;
  fanout::internal::Hook round_{Callback::to<&Dispatcher::run_round>(this)};
  fanout::internal::Timer round_timer_{Callback::to<&Dispatcher::request_round>(this)};

  // In each, the one that has been quiet longest is first.
  List<ServerConnection> spare_;
  List<ServerConnection> busy_;
  List<ServerRequest> arriving_;
  Backlogs backlogs_;

  RefusalLog refusals_;
  fanout::internal::Series open_connections_;
  fanout::internal::Series requests_in_flight_;
  fanout::internal::Series queue_wait_;
};

}  // namespace fanout::web::internal
