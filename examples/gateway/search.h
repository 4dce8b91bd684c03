#pragma once

#include <fanout/client/service.h>
#include <fanout/web/route_group.h>

#include <vector>

namespace gateway {

// For the Service of a shard, whose target names all its replicas.
fanout::ServiceOptions shard_options();

// Adds the RPCs of demo.Search.
void serve_search(fanout::web::RouteGroup& routes, const std::vector<fanout::Service>& shards);

}  // namespace gateway
