#pragma once

#include <optional>
#include <string_view>

#include "fanout/web/headers.h"

// Whether the scripts that fill deferred parts will run.
namespace fanout::web::internal {

// True for search engines, link previews and text browsers.
bool is_crawler(std::string_view user_agent);

// The nonce that an inline script needs under the response's Content-Security-Policy: empty if it
// needs none, and nothing if the policy would stop a fill whatever it carried.
std::optional<std::string_view> inline_script_nonce(const Headers& response_headers);

}  // namespace fanout::web::internal
