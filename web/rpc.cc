#include "fanout/web/rpc.h"

#include <memory>
#include <utility>

#include "fanout/web/internal/rpc/rich_status.h"
#include "fanout/web/internal/rpc/rpc_route.h"

namespace fanout::web {

void internal::add_rpc(RouteGroup& routes, const RpcMethod& method,
                       std::function<void(RpcCall&)> handler, RouteOptions options,
                       const std::source_location& place) {
  options.protocol = std::make_shared<RpcRoute>(method, std::move(handler));
  routes.post(method.path, Handler(), options, place);
  // Connect lets a browser ask for a read as for any other URL, which a cache may then keep.
  if (method.shape == CallShape::kUnary && method.effects == Effects::kNone) {
    routes.get(method.path, Handler(), options, place);
  }
}

absl::Status with_detail(absl::Status status, const google::protobuf::MessageLite& detail) {
  internal::add_detail(status, detail);
  return status;
}

}  // namespace fanout::web
