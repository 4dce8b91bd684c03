#pragma once

#include <string>
#include <string_view>
#include <utility>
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

  // The value that the response gives a cookie, decoded. Empty if it sets none of that name.
  [[nodiscard]] std::string cookie(std::string_view name) const;

  // The body as a browser leaves it: each deferred part in its place, and no markers or fills.
  [[nodiscard]] std::string html() const;
};

// What a browser or a script would send. Names and values are plain text, and are encoded for you.
struct FetchOptions {
  using Pairs = std::vector<std::pair<std::string, std::string>>;

  // By default POST if there is a form, a file or JSON, and otherwise GET.
  std::string method{};
  Pairs headers{};
  Pairs cookies{};
  // URL-encoded, or multipart if there are files too.
  Pairs form{};
  std::vector<std::pair<std::string, UploadedFile>> files{};
  // A body of type application/json, in place of a form.
  std::string json{};
  std::string peer_address = "127.0.0.1";
};

// Throws std::invalid_argument if `options` has both JSON and a form.
Request make_request(std::string_view target, const FetchOptions& options);

// Serves one request. A coroutine does so on its own loop. An ordinary thread gets a new loop in
// virtual time, where sleeps take none and chunks' times are exact; real backends need real time,
// so call it inside Loop::run for those.
Fetched fetch(const Router& router, Request request);

inline Fetched fetch(const Router& router, std::string_view target,
                     const FetchOptions& options = {}) {
  return fetch(router, make_request(target, options));
}

}  // namespace fanout::web::testing
