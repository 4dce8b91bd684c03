#pragma once

#include <span>
#include <string>
#include <string_view>

#include "fanout/web/internal/routing/route_table.h"

namespace fanout::web::internal {

// Appends a request's target, or a whole URL, with a * for whatever may be a secret: a user and
// password, the secret parameters of any route in `routes`, which may be null, the values of the
// query but for `shown_keys`, and a fragment.
void append_masked_url(std::string& out, std::string_view url, const RouteTable* routes,
                       std::span<const std::string> shown_keys);

}  // namespace fanout::web::internal
