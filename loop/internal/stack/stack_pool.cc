#include "fanout/loop/internal/stack/stack_pool.h"

#include <absl/strings/str_cat.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "fanout/loop/error.h"

namespace fanout::internal {
namespace {

// MADV_GUARD_INSTALL, of Linux 6.13. Unlike mprotect it adds no mapping.
constexpr int kInstallGuard = 102;

// A guard of that kind makes gdb's gcore skip the whole mapping that it lies in. So while stacks
// are few, and vm.max_map_count is far off, each guard is a mapping of its own.
constexpr std::size_t kFewStacks = 4096;
std::atomic<std::size_t> stacks_in_process = 0;

bool install_guard(std::byte* guard) {
  const auto protect = [&] { return mprotect(guard, StackPool::kGuardBytes, PROT_NONE) == 0; };
  if (stacks_in_process < kFewStacks && protect()) return true;
  return madvise(guard, StackPool::kGuardBytes, kInstallGuard) == 0 || protect();
}

std::size_t whole_pages(std::size_t bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return (bytes + page - 1) / page * page;
}

[[noreturn]] void throw_exhausted(std::size_t made) {
  const std::string cause = std::generic_category().message(errno);
  throw Error(absl::ResourceExhaustedError(
                  absl::StrCat("no stack for another coroutine after ", made, ": ", cause,
                               "; run fewer at once, lower LoopOptions::stack_bytes, or raise "
                               "vm.max_map_count (each stack "
                               "takes two mappings before Linux 6.13)")),
              "Loop");
}

}  // namespace

StackPool::StackPool(std::size_t stack_bytes) : stack_bytes_(whole_pages(stack_bytes)) {}

StackPool::~StackPool() {
  for (std::byte* slab : slabs_) munmap(slab, slab_bytes());
  stacks_in_process -= made_;
}

std::span<std::byte> StackPool::acquire() {
  std::vector<std::byte*>& idle = warm_.empty() ? cold_ : warm_;
  if (idle.empty()) return {make_stack(), stack_bytes_};
  std::byte* stack = idle.back();
  idle.pop_back();
  fewest_warm_ = std::min(fewest_warm_, warm_.size());
  return {stack, stack_bytes_};
}

void StackPool::release(std::span<std::byte> stack) { warm_.push_back(stack.data()); }

void StackPool::trim() {
  const std::size_t unused = fewest_warm_ - std::min(fewest_warm_, kKeptWarm);
  const auto end = warm_.begin() + static_cast<std::ptrdiff_t>(unused);
  std::for_each(warm_.begin(), end, [&](std::byte* stack) {
    madvise(stack, stack_bytes_, MADV_DONTNEED);
    cold_.push_back(stack);
  });
  warm_.erase(warm_.begin(), end);
  fewest_warm_ = warm_.size();
}

std::byte* StackPool::make_stack() {
  if (made_ == slabs_.size() * kStacksPerSlab) {
    // Room to take every stack back is made now, while failing is still harmless.
    if (warm_.capacity() < made_ + kStacksPerSlab) warm_.reserve(2 * (made_ + kStacksPerSlab));
    void* slab = mmap(nullptr, slab_bytes(), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (slab == MAP_FAILED) throw_exhausted(made_);
    madvise(slab, slab_bytes(), MADV_NOHUGEPAGE);
    slabs_.push_back(static_cast<std::byte*>(slab));
  }
  std::byte* guard = slabs_.back() + (made_ % kStacksPerSlab * (kGuardBytes + stack_bytes_));
  if (!install_guard(guard)) throw_exhausted(made_);
  ++made_;
  ++stacks_in_process;
  return guard + kGuardBytes;
}

}  // namespace fanout::internal
