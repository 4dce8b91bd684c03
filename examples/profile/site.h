#pragma once

#include <fanout/client/service.h>
#include <fanout/web/router.h>

namespace demo {

// The profile site. The same routes run in fanout's Server and in the servers of examples/hosts. It
// reads examples/profile/templates, so start it from the top of the repository.
void add_routes(fanout::web::Router& router, const fanout::Service& service);

}  // namespace demo
