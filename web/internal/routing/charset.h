#pragma once

#include <string>
#include <string_view>

namespace fanout::web::internal {

// Text that a client sent in `charset`, as valid UTF-8. An empty charset is UTF-8, whose bad bytes
// become U+FFFD. Throws HttpError(415) for a charset that is unknown, or that `bytes` are not in.
std::string to_utf8(std::string_view bytes, std::string_view charset = {});

}  // namespace fanout::web::internal
