#include "fanout/loop/internal/scope_state.h"

#include <array>
#include <mutex>
#include <utility>

namespace fanout::internal {
namespace {

// One lock for a whole tree keeps its nodes alive while cancel() walks it. Trees that one thread
// roots share a lock, so loops do not contend.
SpinLock& lock_of_this_thread() {
  struct alignas(64) Stripe {
    SpinLock lock;
  };
  static std::array<Stripe, 64> stripes;
  static std::atomic<std::size_t> threads = 0;
  thread_local const std::size_t index = threads++ % stripes.size();
  return stripes[index].lock;
}

}  // namespace

ScopeState::ScopeState(std::shared_ptr<ScopeState> parent, TimePoint deadline,
                       std::shared_ptr<const Metadata> metadata)
    : parent_(std::move(parent)),
      deadline_(deadline),
      metadata_(std::move(metadata)),
      tree_lock_(parent_ ? parent_->tree_lock_ : lock_of_this_thread()) {}

ScopeState::~ScopeState() {
  // Whoever saw this cancelled may get here while cancel() still walks it.
  if (joined_.load(std::memory_order_relaxed) || cancelled_.load(std::memory_order_relaxed)) {
    const std::lock_guard lock(tree_lock_);
    unlink();
  }
  // Tasks that each start the next leave a chain of ancestors too long to destroy by recursion.
  for (auto ancestor = std::move(parent_); ancestor.use_count() == 1;) {
    std::shared_ptr<ScopeState> next = ancestor->parent_;
    ancestor = std::move(next);
  }
}

bool ScopeState::cancelled() const {
  for (const ScopeState* node = this; node != nullptr; node = node->parent_.get()) {
    const bool joined = node->joined_.load(std::memory_order_acquire);
    if (node->cancelled_.load(std::memory_order_acquire)) return true;
    if (joined) break;
  }
  return false;
}

void ScopeState::cancel() {
  const std::lock_guard lock(tree_lock_);
  // Every node is marked before any hook runs, so that whoever is woken sees all of it cancelled.
  List<ScopeState> subtree;
  unlink();
  subtree.push_back(*this);
  for (ScopeState* node = this; node != nullptr; node = subtree.next(*node)) {
    node->cancelled_.store(true, std::memory_order_release);
    subtree.splice_back(node->children_);
  }
  while (ScopeState* node = subtree.pop_front()) run_all(node->hooks_);
}

bool ScopeState::attach(Hook& hook) {
  const std::lock_guard lock(tree_lock_);
  if (cancelled()) return false;
  for (ScopeState* node = this; node->parent_ && !node->linked(); node = node->parent_.get()) {
    node->parent_->children_.push_back(*node);
    node->joined_.store(true, std::memory_order_release);
  }
  hooks_.push_back(hook);
  return true;
}

void ScopeState::detach(Hook& hook) {
  const std::lock_guard lock(tree_lock_);
  hook.unlink();
}

}  // namespace fanout::internal
