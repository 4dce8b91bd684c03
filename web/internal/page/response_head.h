#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "fanout/web/headers.h"

namespace fanout::web::internal {

// What a handler may choose before its first write.
struct ResponseHead {
  int status = 200;
  Headers headers{};
  bool held = false;
  bool in_order = false;
  std::optional<std::size_t> length{};  // Of a body that streams, if it is known.
  std::string nonce{};                  // Empty until Page::nonce() is called.

  // How many cookies were set before the route's handler began, if it has.
  std::optional<std::size_t> middleware_cookies{};
};

std::size_t count_cookies(const Headers& headers);

// Whether the head speaks of the body's very bytes, which then must not be compressed.
bool fixes_bytes(const ResponseHead& head);

// The head of the error page that replaces a response which failed before its first byte. Headers
// such as those of CORS stay; those that describe the lost body, or let it be cached, go. So do
// the cookies of the handler, whose work was not done.
// `meant_for_error` says that the handler wrote nothing and threw an HttpError of its own.
ResponseHead head_for_error(const ResponseHead& lost, int status, bool meant_for_error);

}  // namespace fanout::web::internal
