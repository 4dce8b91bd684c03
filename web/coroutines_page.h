#pragma once

#include <string_view>

#include "fanout/web/route_group.h"

namespace fanout::web {

// Serves a debug page that lists the requests in flight and what every suspended coroutine waits
// for. With ?format=text it gives coroutines_text(). It is served under overload too. It shows
// paths, source lines and backends' addresses, so add it to a group whose middleware guards it.
void serve_coroutines(RouteGroup& routes, std::string_view path = "/debug/coroutines");

}  // namespace fanout::web
