#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

// A child of fork() has a copy of every object, but only the thread that forked. Whatever relies on
// another thread must notice that, or it waits for ever.
namespace fanout::internal {

inline std::atomic<std::uint32_t> current_fork_generation = 1;

// Never 0, and higher in a child than in its parent, once watch_forks() has been called.
inline std::uint32_t fork_generation() {
  return current_fork_generation.load(std::memory_order_relaxed);
}
void watch_forks();

// A T that is made on first use, and again in a child of fork(). It is never destroyed, since its
// threads outlive main(). Declare it at namespace scope. Thread-safe.
template <class T>
class PerProcess {
 public:
  T& get() {
    Instance* instance = instance_.load(std::memory_order_acquire);
    if (!is_ours(instance)) {
      watch_forks();
      // No lock guards this step, since a thread of the parent might have been holding it.
      auto fresh = std::make_unique<Instance>();
      if (instance_.compare_exchange_strong(instance, fresh.get())) instance = fresh.release();
    }
    std::call_once(instance->once, [&] { instance->value.emplace(); });
    return instance->value.value();
  }

  // Null if this process has not used it.
  T* find() { return is_ours(instance_.load(std::memory_order_acquire)) ? &get() : nullptr; }

 private:
  struct Instance {
    const std::uint32_t generation = fork_generation();
    std::once_flag once;
    std::optional<T> value;
  };

  static bool is_ours(const Instance* instance) {
    return instance != nullptr && instance->generation == fork_generation();
  }

  std::atomic<Instance*> instance_ = nullptr;
};

}  // namespace fanout::internal
