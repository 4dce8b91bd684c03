#pragma once

#include <cstdint>
#include <deque>
#include <set>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/web/internal/routing/pattern_tree.h"
#include "fanout/web/internal/routing/route_metrics.h"
#include "fanout/web/internal/routing/route_pattern.h"
#include "fanout/web/internal/routing/trusted_proxies.h"
#include "fanout/web/router.h"

// This folder takes a request from a host to its handler. path.h and multipart.h read it, the
// RouteTable finds its route, and exchange.h runs that route's middleware, handler and error page.
namespace fanout::web::internal {

struct Group {
  const Group* parent = nullptr;
  std::string prefix{};
  RoutePattern pattern{};  // Of the prefix.
  std::vector<Middleware> middleware{};
  FailureHandler on_error{};
};

// Whether a route keeps its pattern from any other, or gives way to one that the site adds.
enum class Precedence : std::uint8_t { kExclusive, kGivesWay };

struct Route {
  std::string method;
  Handler handler;
  const Group* group;
  RoutePattern pattern;
  RouteInfo info;
  RouteMetrics metrics;
  std::source_location place;  // Where it was added.
  Precedence precedence;
};

// A router's routes and groups.
class RouteTable {
 public:
  explicit RouteTable(const RouterOptions& options);

  [[nodiscard]] const RouterOptions& options() const { return options_; }
  [[nodiscard]] Group& root() { return groups_.front(); }
  [[nodiscard]] const std::deque<Route>& routes() const { return routes_; }

  // Both throw std::invalid_argument for a pattern that is malformed or taken.
  Group& add_group(const Group& parent, std::string_view prefix);
  void add_route(const Group& group, std::string_view method, std::string_view pattern,
                 Handler handler, const RouteOptions& options, const std::source_location& place,
                 Precedence precedence = Precedence::kExclusive);

  // Gives the request its route, parameters and client address, and leaves the match in it.
  Match match(Request& request) const;

  // The match that was left in the request, or else a new one. It is left there no longer, since a
  // copy of the request may outlive this table.
  Match take_match(Request& request) const;

  // The group of a request that is being served.
  static const Group* group_of(const Request& request) { return request.match_.group; }

  // The methods that have a route for `path`.
  [[nodiscard]] std::set<std::string_view> methods_of(std::string_view path) const;

 private:
  [[nodiscard]] bool reaches(const Route& route, std::string_view path) const;
  [[nodiscard]] const Route* find(std::string_view method, std::string_view path) const;
  const Route* find_and_settle_path(Request& request) const;
  [[nodiscard]] const Group& group_without_route(const Request& request) const;

  const RouterOptions options_;
  const TrustedProxies trusted_proxies_;
  std::deque<Group> groups_;
  std::deque<Route> routes_;
  PatternTree<Group> group_tree_;
  PatternTree<Route> route_tree_;
};

}  // namespace fanout::web::internal
