#pragma once

#include <string_view>

namespace fanout::web::internal {

// "Not Found" for 404.
std::string_view status_text(int status);

constexpr bool status_allows_body(int status) { return status != 204 && status != 304; }

}  // namespace fanout::web::internal
