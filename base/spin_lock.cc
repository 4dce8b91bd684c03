#include "fanout/base/spin_lock.h"

#include <chrono>
#include <thread>

namespace fanout::internal {

// The holder may have lost its core, even to this thread: in the end only sleeping lets it go on.
void SpinLock::lock_slowly() {
  constexpr unsigned kSpins = 100;
  constexpr unsigned kYields = 20;
  for (unsigned tries = 0;
       held_.load(std::memory_order_relaxed) || held_.exchange(true, std::memory_order_acquire);
       ++tries) {
    if (tries >= kSpins + kYields) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    } else if (tries >= kSpins) {
      std::this_thread::yield();
    }
  }
}

}  // namespace fanout::internal
