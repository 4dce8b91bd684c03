#pragma once

namespace fanout::internal {

class Scheduler;

// The loop that serves ordinary threads, on a thread of its own that the first call starts. At a
// normal exit it finishes its calls with side effects and closes; the object itself stays valid.
Scheduler& shared_loop();

// The caller's loop, or the shared one on an ordinary thread.
Scheduler& nearest_loop();

}  // namespace fanout::internal
