#include "fanout/loop/internal/fork.h"

#include <pthread.h>

#include "fanout/loop/internal/context.h"

namespace fanout::internal {
namespace {

void begin_child() {
  ++current_fork_generation;
  // A loop's sockets are still the parent's. So a coroutine that forked goes on as an ordinary
  // thread, whose calls use a shared loop of the child's own.
  this_thread().scheduler = nullptr;
  this_thread().coroutine = nullptr;
}

}  // namespace

void watch_forks() {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, begin_child);
}

}  // namespace fanout::internal
