#pragma once

namespace fanout::internal {

class Reactor;
class Scheduler;

// The loops on users' io_contexts. A user's own handler there runs outside every turn, so only
// this list can tell that it is on a loop. Thread-safe.
void add_borrowed_loop(Scheduler& scheduler, const Reactor& reactor);
void remove_borrowed_loop(const Scheduler& scheduler);

// The one whose io_context the caller is a handler of, or null.
Scheduler* borrowed_loop_of_this_thread();

}  // namespace fanout::internal
