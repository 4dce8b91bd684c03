#pragma once

#include <string_view>

#include "fanout/web/request.h"

// Which responses may be compressed.
namespace fanout::web::internal {

// Whether its Accept-Encoding allows gzip, and does not prefer plain bytes (RFC 9110, 12.5.3).
bool accepts_gzip(const Request& request);

// Whether the client accepts gzip, and could not be another site's tool for learning a secret from
// the compressed size of this visitor's pages (BREACH).
bool may_compress(const Request& request);

// Whether bodies of this Content-Type shrink.
bool is_compressible(std::string_view content_type);

bool is_event_stream(std::string_view content_type);

}  // namespace fanout::web::internal
