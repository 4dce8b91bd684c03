#include "fanout/client/http_service.h"

#include "fanout/client/internal/http/backend.h"

namespace fanout {

HttpService::HttpService(std::string_view url, ServiceOptions options)
    : HttpService(internal::bind_http(internal::http_backend(url, options), std::move(options))) {}

Proxy<HttpReply> HttpService::request(HttpRequest request, Place place) const {
  return internal::Access::proxy<HttpReply>(start(std::move(request), /*detached=*/false, place));
}

void HttpService::send(HttpRequest request, Place place) const {
  start(std::move(request), /*detached=*/true, place);
}

internal::Handle HttpService::start(HttpRequest request, bool detached, Place place) const {
  const Service service =
      request.headers.empty() ? service_ : service_.with({.metadata = std::move(request.headers)});
  return internal::start_raw_http_call(service.binding(), std::move(request), detached, place);
}

}  // namespace fanout
