#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <optional>
#include <vector>

#include "fanout/web/internal/server/refusals.h"
#include "fanout/web/server.h"

namespace fanout::web::internal {

// What one request takes while it is served.
struct Demand {
  const RouteInfo* route = nullptr;  // Null if it has none.
  std::size_t bytes = 0;             // Of max_buffered_bytes.
  bool takes_connection = false;     // As in HTTP/1.
};

// Each connection may hold 16 KiB outside max_buffered_bytes, so that uploads cannot shut out
// ordinary requests. The rest counts in whole pages, so that loops seldom touch the shared count.
inline std::size_t counted_part_of(std::size_t bytes) {
  constexpr std::size_t kUncounted = std::size_t{16} * 1024;
  constexpr std::size_t kPage = 4096;
  return bytes > kUncounted ? (bytes - kUncounted) / kPage * kPage : 0;
}

// How much of each bounded thing a whole server is using. Thread-safe.
class Limits {
 public:
  Limits(const ServerOptions& options, std::size_t routes);

  // Counts a request as in flight, or says why it may not be.
  [[nodiscard]] std::optional<Refusal> start_request(const Demand& demand);
  void end_request(const Demand& demand);

  void add_connection() { ++connections_; }
  void remove_connection() { --connections_; }
  [[nodiscard]] bool has_too_many_connections() const { return connections_ > max_connections_; }

  // Replaces a connection's `before` bytes with `after`.
  void change_buffered_bytes(std::size_t before, std::size_t after);

  // Whether the other requests leave no room for one that holds `own` bytes. Its own do not count,
  // so that a body within its route's limit can always be sent to a quiet server.
  [[nodiscard]] bool has_too_many_bytes(std::size_t own) const {
    const std::size_t all = buffered_bytes_;
    return all - std::min(all, own) > max_buffered_bytes_;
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
  std::atomic<std::size_t> connections_taken_ = 0;  // By those requests.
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
