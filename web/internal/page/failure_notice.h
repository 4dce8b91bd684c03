#pragma once

#include <optional>
#include <string>

#include "fanout/web/request.h"
#include "fanout/web/sink.h"

// A browser shows a page that was cut short as if it were whole. The notice says that it is not.
namespace fanout::web::internal {

// Appends the site's own notice, or else the default one.
void append_failure_notice(std::string& out, const std::optional<std::string>& own);

// When a connection is cut, Chromium drops all that it has not parsed yet. So if `request` is a
// browser's, this suspends for a moment, or until the browser leaves.
void let_browser_show_notice(const Request& request, Sink& sink);

}  // namespace fanout::web::internal
