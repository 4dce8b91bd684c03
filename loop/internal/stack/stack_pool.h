#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace fanout::internal {

// The coroutine stacks of one loop. Below each lies a guard that faults when touched.
class StackPool {
 public:
  // Code that is compiled with -fstack-clash-protection touches each page of a large frame, and so
  // cannot step over a guard of any size. This one also stops the usual frames of other code.
  static constexpr std::size_t kGuardBytes = std::size_t{64} * 1024;

  explicit StackPool(std::size_t stack_bytes);
  StackPool(const StackPool&) = delete;
  StackPool& operator=(const StackPool&) = delete;
  ~StackPool();

  // Throws Error(RESOURCE_EXHAUSTED) if the system has no more.
  std::span<std::byte> acquire();
  void release(std::span<std::byte> stack);

  // Whether idle stacks hold more memory than is worth keeping.
  bool has_surplus() const { return warm_.size() > kKeptWarm; }

  // Gives back the memory of the surplus stacks that nobody has used since the last call.
  void trim();

 private:
  static constexpr std::size_t kKeptWarm = 16;
  static constexpr std::size_t kStacksPerSlab = 16;

  std::byte* make_stack();
  std::size_t slab_bytes() const { return kStacksPerSlab * (kGuardBytes + stack_bytes_); }

  const std::size_t stack_bytes_;
  std::vector<std::byte*> slabs_;
  std::size_t made_ = 0;
  std::vector<std::byte*> warm_;  // Idle and resident; the most recently used is last.
  std::vector<std::byte*> cold_;  // Idle, with no memory behind them.
  std::size_t fewest_warm_ = 0;   // Since the last trim.
};

}  // namespace fanout::internal
