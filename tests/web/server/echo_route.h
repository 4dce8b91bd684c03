#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/web/internal/page/parts.h"
#include "fanout/web/internal/route_protocol.h"
#include "fanout/web/route_group.h"

namespace fanout::test {

// Streams its body, takes a timeout from X-Seconds, and refuses with a 200, as gRPC does.
class EchoProtocol final : public web::internal::RouteProtocol {
  bool streams_body() const override { return true; }

  std::optional<Duration> timeout(const web::Request& request) const override {
    const std::string seconds(request.header("X-Seconds"));
    if (seconds.empty()) return std::nullopt;
    return std::chrono::seconds(std::stoi(seconds));
  }

  web::internal::RefusalResponse word_refusal(const web::Request& /*request*/, int status,
                                              std::string_view /*reason*/) const override {
    web::internal::RefusalResponse response{.status = 200};
    response.headers.add("X-Refused", std::to_string(status));
    return response;
  }
};

inline web::RouteOptions echo_options() { return {.protocol = std::make_shared<EchoProtocol>()}; }

// Sends each piece of the body back as it comes, and then how much there was in a trailer.
inline void echo(const web::Request& /*request*/, web::Page& page) {
  web::Sink& sink = web::internal::Parts::sink(page);
  page.body("image/png", "[");
  std::size_t total = 0;
  try {
    for (std::string piece; sink.read_body(piece); piece.clear()) {
      total += piece.size();
      page.body("image/png", piece);
    }
  } catch (const web::HttpError& error) {
    page.body("image/png", "refused " + std::to_string(error.status()));
  }
  web::Headers trailers;
  trailers.add("X-Total", std::to_string(total));
  sink.set_trailers(trailers);
}

}  // namespace fanout::test
