#pragma once

#include "fanout/loop/internal/routine.h"  // IWYU pragma: export

namespace fanout::internal {

// The loop that serves ordinary threads, on a thread of its own that the first call starts. At a
// normal exit it finishes its calls with side effects and closes; the object itself stays valid.
Scheduler& shared_loop();

}  // namespace fanout::internal
