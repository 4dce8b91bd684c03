#pragma once

#include "fanout/loop/log.h"

// The default log hook.
namespace fanout::internal {

// Prints `diagnostic`, or counts it if one like it was printed in the last few seconds. On a loop's
// thread it never blocks; any other waits for the line, unless stderr is stuck.
void log_to_stderr(const Diagnostic& diagnostic);

// Waits briefly for the lines so far, unless the caller is on a loop's thread.
void wait_for_stderr_log();

// Prints the counts so far and waits briefly for all lines, since the process is about to end.
void flush_stderr_log();

}  // namespace fanout::internal
