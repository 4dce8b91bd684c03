#pragma once

#include <string>

#include "fanout/proxy/trace.h"

// A trace for people to read. web/trace_log.h has a third view, for browsers.
namespace fanout {

// A waterfall and the findings, in UTF-8.
std::string to_text(const Trace& trace);

// Chrome's trace event format, which Perfetto opens.
std::string to_chrome_json(const Trace& trace);

}  // namespace fanout
