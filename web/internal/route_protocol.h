#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "fanout/loop/clock.h"
#include "fanout/web/request.h"

namespace fanout::web::internal {

struct RefusalResponse {
  int status = 0;
  Headers headers{};
  std::string body{};
};

// How a route is spoken to. This class is that of a page, and RPCs derive theirs from it. Its
// functions run on any loop, and may neither wait nor throw.
class RouteProtocol {
 public:
  virtual ~RouteProtocol() = default;

  // Whether the handler starts as soon as the head has come, and takes the body from
  // Sink::read_body. Neither max_body_bytes nor read_timeout then applies to that body.
  [[nodiscard]] virtual bool streams_body() const { return false; }

  // How long the caller says that it will wait, from Sink::arrived(). It can only shorten the
  // route's own timeout.
  [[nodiscard]] virtual std::optional<Duration> timeout(const Request& /*request*/) const {
    return std::nullopt;
  }

  // Words the server's refusal of `request`, which holds as much as was read.
  [[nodiscard]] virtual RefusalResponse word_refusal(const Request& request, int status,
                                                     std::string_view reason) const;
};

}  // namespace fanout::web::internal
