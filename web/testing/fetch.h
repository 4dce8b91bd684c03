#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fanout/loop/clock.h"
#include "fanout/web/headers.h"
#include "fanout/web/request.h"
#include "fanout/web/router.h"

// Tests a site's pages with no network.
namespace fanout::web::testing {

struct Chunk {
  Duration time;  // Since the request began, on the loop's clock.
  std::string bytes;
};

struct Fetched {
  int status = 0;
  Headers headers;  // With Content-Length if the response was whole.
  std::vector<Chunk> chunks;
  bool complete = false;  // False if the page failed after its first byte.

  // The chunks, joined.
  [[nodiscard]] std::string body() const;

  // The body as a browser leaves it: each deferred part in its place, and no markers or fills.
  [[nodiscard]] std::string html() const;
};

// Serves one request. A coroutine does so on its own loop. An ordinary thread gets a new loop in
// virtual time, where sleeps take none and chunks' times are exact; real backends need real time,
// so call it inside Loop::run for those.
Fetched fetch(const Router& router, Request request);

inline Fetched fetch(const Router& router, std::string_view target) {
  return fetch(router, Request("GET", target));
}

}  // namespace fanout::web::testing
