#pragma once

#include <optional>

#include "fanout/web/headers.h"
#include "fanout/web/internal/page/fill.h"
#include "fanout/web/request.h"

// Whether a response can send its deferred parts out of order.
namespace fanout::web::internal {

// How to write its fills, or nothing if they would not run: outside HTML, for a crawler, for a
// fragment that a script will insert, or under a Content-Security-Policy that stops them.
std::optional<FillWriter> choose_fills(const Request& request, const Headers& response_headers);

}  // namespace fanout::web::internal
