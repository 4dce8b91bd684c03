#pragma once

#include <string>

namespace fanout {

// Has the whole process count its calls and pages and measure its loops' lag, from now on.
void enable_metrics();

// The metrics of all loops, in Prometheus's text format. From any thread.
std::string metrics_text();

}  // namespace fanout
