#pragma once

#include <atomic>
#include <functional>
#include <vector>

#include "fanout/web/internal/server/limits.h"
#include "fanout/web/server.h"

namespace fanout::internal {
class TlsContext;
}

namespace fanout::web::internal {

// What the loops of a running server have in common.
struct ServerState {
  const Router& router;
  const ServerOptions& options;
  fanout::internal::TlsContext* tls;  // Null for plaintext.
  const std::vector<std::function<void()>>& start_hooks;
  const std::atomic<bool>& draining;  // From the start of a shutdown, before the port closes.
  Limits limits{options, router.route_count()};
};

}  // namespace fanout::web::internal
