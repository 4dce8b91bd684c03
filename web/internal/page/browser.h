#pragma once

#include "fanout/web/request.h"

namespace fanout::web::internal {

// Every browser's User-Agent begins in this way, and those of curl and most libraries do not.
inline bool is_from_browser(const Request& request) {
  return request.header("User-Agent").starts_with("Mozilla/");
}

}  // namespace fanout::web::internal
