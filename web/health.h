#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "fanout/web/draining.h"
#include "fanout/web/router.h"

namespace fanout::web {

struct HealthOptions {
  // Answers 200 for as long as a loop runs.
  std::string liveness_path = "/livez";

  // Answers 200, or 503 once a shutdown has begun or while `ready` returns false.
  std::string readiness_path = "/readyz";

  // Runs in the probe's handler, so it may wait, and may run on several threads at once.
  std::function<bool()> ready{};
};

// Adds the routes that a load balancer or Kubernetes probes. They are not traced, and are served
// under overload too.
inline void serve_health(RouteGroup& routes, HealthOptions options = {}) {
  const RouteOptions probe = {.traced = false, .sheddable = false};
  const auto answer = [](Page& page, int status, std::string_view text) {
    page.status(status);
    page.header("Cache-Control", "no-store");
    page.body("text/plain", text);
  };
  routes.get(
      options.liveness_path,
      [answer](const Request& /*request*/, Page& page) { answer(page, 200, "ok\n"); }, probe);
  routes.get(
      options.readiness_path,
      [answer, ready = std::move(options.ready)](const Request& /*request*/, Page& page) {
        if (draining()) return answer(page, 503, "draining\n");
        if (ready && !ready()) return answer(page, 503, "not ready\n");
        answer(page, 200, "ok\n");
      },
      probe);
}

}  // namespace fanout::web
