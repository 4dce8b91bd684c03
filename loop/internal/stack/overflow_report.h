#pragma once

namespace fanout::internal {

// Has a coroutine that overflows its stack on this thread say so on stderr. The fault then goes to
// the handler that the program had, or ends the process. Cheap to call again.
void report_overflows_on_this_thread();

}  // namespace fanout::internal
