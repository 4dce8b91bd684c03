#pragma once

#include <string>

#include "fanout/web/trace_log.h"

// The HTML of the pages that show traces.
namespace fanout::web::internal {

// What links name a trace by. Its W3C id will not do, since several requests may share that.
std::string id_of(const Trace& trace);

void write_trace_list(Page& page, const TraceLog::Traces& recent, const TraceLog::Traces& slowest);
void write_waterfall(Page& page, const Trace& trace);

}  // namespace fanout::web::internal
