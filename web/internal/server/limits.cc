#include "fanout/web/internal/server/limits.h"

#include <sys/resource.h>

#include <algorithm>

namespace fanout::web::internal {
namespace {

constexpr std::size_t kDefaultIdleConnections = 10'000;

// A route with no limit of its own may hold nine places for each that is free. One hung route then
// leaves a tenth of them to the rest, a second a tenth of that, and so on.
constexpr std::size_t kHeldForEachFree = 9;

std::size_t route_share_of(std::size_t limit) { return limit - (limit / (kHeldForEachFree + 1)); }

// Returns how many were free before.
std::size_t take_one(std::atomic<std::size_t>& taken, std::size_t limit) {
  return limit - std::min(taken++, limit);
}

std::size_t connection_limit(const ServerOptions& options) {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  // The pages need descriptors too, for their backends and files.
  const std::size_t possible = files.rlim_cur - (files.rlim_cur / 8);
  const std::size_t usual =
      std::min(options.max_requests_in_flight, possible) + kDefaultIdleConnections;
  return std::min(options.max_connections.value_or(usual), possible);
}

}  // namespace

Limits::Limits(const ServerOptions& options, std::size_t routes)
    : max_connections_(connection_limit(options)),
      max_requests_(options.max_requests_in_flight),
      max_buffered_bytes_(options.max_buffered_bytes),
      by_route_(routes + 1) {}

std::optional<Refusal> Limits::start_request(const Demand& demand) {
  const auto [route, bytes, takes_connection] = demand;
  RouteUse& use = by_route_.at(slot_of(route));
  // Counting first and asking after keeps two loops from both taking the last place.
  const std::size_t of_route = use.requests++;
  const std::size_t bytes_of_route = bytes > 0 ? use.bytes.fetch_add(bytes) : 0;
  std::size_t places = 0;
  if (is_sheddable(route)) {
    places = take_one(requests_, max_requests_);
    // A route's share must leave some connections free as well.
    if (takes_connection) places = std::min(places, take_one(connections_taken_, max_connections_));
  }
  const std::optional<std::size_t> route_limit =
      route != nullptr ? route->options.max_requests_in_flight : std::nullopt;

  std::optional<Refusal> refusal;
  if (route_limit && of_route >= *route_limit) {
    refusal = Refusal::kRouteLimit;
  } else if (!is_sheddable(route)) {
    return std::nullopt;
  } else if (places == 0) {
    refusal = Refusal::kRequestLimit;
  } else if (!route_limit && of_route / kHeldForEachFree >= places) {
    refusal = Refusal::kRouteShare;
  } else if (bytes_of_route > 0 && bytes_of_route + bytes > route_share_of(max_buffered_bytes_)) {
    // Bodies that pile up behind a hung backend must leave room for the uploads of other routes.
    refusal = Refusal::kBufferLimit;
  }
  if (refusal) end_request(demand);
  return refusal;
}

void Limits::end_request(const Demand& demand) {
  const auto [route, bytes, takes_connection] = demand;
  RouteUse& use = by_route_.at(slot_of(route));
  --use.requests;
  if (bytes > 0) use.bytes -= bytes;
  if (is_sheddable(route)) --requests_;
  if (is_sheddable(route) && takes_connection) --connections_taken_;
}

void Limits::change_buffered_bytes(std::size_t before, std::size_t after) {
  if (after > before) buffered_bytes_ += after - before;
  if (after < before) buffered_bytes_ -= before - after;
}

}  // namespace fanout::web::internal
