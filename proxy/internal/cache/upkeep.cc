#include "fanout/proxy/internal/cache/upkeep.h"

#include <chrono>
#include <mutex>
#include <utility>

#include "fanout/base/hook.h"
#include "fanout/loop/internal/fork.h"
#include "fanout/loop/internal/fork_lock.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/shared_loop.h"

namespace fanout::internal::cache {
namespace {

// A timer belongs to its loop's thread and a cache may be destroyed on any, so this owns itself.
class Sweeper {
 public:
  Sweeper(std::weak_ptr<Sweepable> cache, Scheduler& loop)
      : cache_(std::move(cache)), loop_(loop) {}

  Hook& first_job() { return first_job_; }

 private:
  void begin() {
    if (loop_.closing()) return end();
    loop_.on_shutdown(shutdown_hook_);
    wait();
  }

  void wait() { loop_.set_housekeeping_timer(timer_, std::chrono::seconds(1)); }

  void sweep() {
    const std::shared_ptr<Sweepable> cache = cache_.lock();
    cache != nullptr && cache->sweep() ? wait() : end();
  }

  void end() { delete this; }

  const std::weak_ptr<Sweepable> cache_;
  Scheduler& loop_;
  Hook first_job_{Callback::to<&Sweeper::begin>(this)};
  Hook shutdown_hook_{Callback::to<&Sweeper::end>(this)};
  Timer timer_{Callback::to<&Sweeper::sweep>(this)};
};

struct ForkRegistry {
  // Never destroyed, since a cache may outlive any static object.
  static List<ForkRegistration>& all() {
    static auto* const list = new List<ForkRegistration>;
    return *list;
  }

  void lock() {
    mutex.lock();
    for (auto* each = all().front(); each != nullptr; each = all().next(*each)) {
      each->locks().lock_all();
    }
  }

  void unlock() {
    for (auto* each = all().front(); each != nullptr; each = all().next(*each)) {
      each->locks().unlock_all();
    }
    mutex.unlock();
  }

  std::mutex mutex;
};

constinit ForkRegistry fork_registry;

}  // namespace

void start_sweeping(std::weak_ptr<Sweepable> cache) {
  Scheduler& loop = shared_loop();
  auto* sweeper = new Sweeper(std::move(cache), loop);
  if (!loop.schedule(sweeper->first_job())) delete sweeper;
}

ForkRegistration::ForkRegistration(ForkLockable& locks) : locks_(locks) {
  watch_forks();
  hold_during_fork<fork_registry>();
  const std::lock_guard lock(fork_registry.mutex);
  ForkRegistry::all().push_back(*this);
}

ForkRegistration::~ForkRegistration() {
  const std::lock_guard lock(fork_registry.mutex);
  unlink();
}

}  // namespace fanout::internal::cache
