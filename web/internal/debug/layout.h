#pragma once

#include <string_view>

#include "fanout/web/page.h"

// This folder draws the debug pages. They need no other file and no script, and fit a phone.
namespace fanout::web::internal {

// For every format of a debug page: it is not cached, and may load and run nothing.
void set_debug_headers(Page& page);

// The head and style that all the pages share, up to the opening of <main>.
void begin_debug_page(Page& page, std::string_view title);

}  // namespace fanout::web::internal
