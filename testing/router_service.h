#pragma once

#include "fanout/client/service.h"
#include "fanout/web/router.h"

namespace fanout::testing {

// A Service whose calls go to the RPCs of a Router, with no network, and so in virtual time too.
// They are served as gRPC on the caller's loop, with the router's middleware, deadlines and hooks.
class RouterService : public Service {
 public:
  // `router` must outlive the calls, and their handlers.
  explicit RouterService(const web::Router& router, ServiceOptions options = {});
};

}  // namespace fanout::testing
