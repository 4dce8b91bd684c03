#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <vector>

#include "fanout/web/internal/server/refusals.h"
#include "fanout/web/server.h"

namespace fanout::web::internal {

// How much of each bounded thing a whole server is using. Thread-safe.
class Limits {
 public:
  Limits(const ServerOptions& options, std::size_t routes);

  // Counts a request as in flight, or says why it may not be. `route` is null if it has none, and
  // `bytes` is what it holds of max_buffered_bytes.
  [[nodiscard]] std::optional<Refusal> start_request(const RouteInfo* route, std::size_t bytes);
  void end_request(const RouteInfo* route, std::size_t bytes);

  void add_connection() { ++connections_; }
  void remove_connection() { --connections_; }
  [[nodiscard]] bool has_too_many_connections() const { return connections_ > max_connections_; }

  // Replaces a connection's `before` bytes with `after`.
  void change_buffered_bytes(std::size_t before, std::size_t after);

  // Whether the other requests leave no room for one that holds `own` bytes. Its own do not count,
  // so that a body within its route's limit can always be sent to a quiet server.
  [[nodiscard]] bool has_too_many_bytes(std::size_t own) const {
    return buffered_bytes_ - own > max_buffered_bytes_;
  }

 private:
  // What the running requests of one route hold.
  struct RouteUse {
    std::atomic<std::size_t> requests = 0;
    std::atomic<std::size_t> bytes = 0;
  };

  const std::size_t max_connections_;
  const std::size_t max_requests_;
  const std::size_t max_buffered_bytes_;
  std::atomic<std::size_t> connections_ = 0;
  std::atomic<std::size_t> requests_ = 0;
  std::atomic<std::size_t> buffered_bytes_ = 0;
  std::vector<RouteUse> by_route_;
};

// Numbers the routes from 1, leaving 0 for the requests that have none.
inline std::size_t slot_of(const RouteInfo* route) {
  return route != nullptr ? route->index + 1 : 0;
}

inline bool is_sheddable(const RouteInfo* route) {
  return route == nullptr || route->options.sheddable;
}

}  // namespace fanout::web::internal
