#include "fanout/web/internal/route_protocol.h"

#include <string>

namespace fanout::web::internal {

RefusalResponse RouteProtocol::word_refusal(const Request& /*request*/, int status,
                                            std::string_view reason) const {
  RefusalResponse response{.status = status, .body = std::string(reason) + '\n'};
  response.headers.add("Content-Type", "text/plain; charset=utf-8");
  if (status == 503) response.headers.add("Retry-After", "1");
  return response;
}

}  // namespace fanout::web::internal
