#include "fanout/loop/internal/scope_state.h"

#include <array>
#include <utility>

namespace fanout::internal {
namespace {

// One lock for a whole tree keeps its nodes alive while cancel() walks it. Trees that one thread
// roots share a lock, so loops do not contend.
std::mutex& mutex_of_this_thread() {
  struct alignas(64) Stripe {
    std::mutex mutex;
  };
  static std::array<Stripe, 64> stripes;
  static std::atomic<std::size_t> threads = 0;
  thread_local const std::size_t index = threads++ % stripes.size();
  return stripes[index].mutex;
}

}  // namespace

ScopeState::ScopeState(std::shared_ptr<ScopeState> parent, TimePoint deadline,
                       std::shared_ptr<const Metadata> metadata)
    : parent_(std::move(parent)),
      deadline_(deadline),
      metadata_(std::move(metadata)),
      tree_mutex_(parent_ ? parent_->tree_mutex_ : mutex_of_this_thread()) {
  if (!parent_) return;
  const std::lock_guard lock(tree_mutex_);
  if (parent_->cancelled()) {
    cancelled_.store(true, std::memory_order_relaxed);
  } else {
    parent_->children_.push_back(*this);
  }
}

ScopeState::~ScopeState() {
  if (!parent_) return;
  const std::lock_guard lock(tree_mutex_);
  unlink();
}

void ScopeState::cancel() {
  const std::lock_guard lock(tree_mutex_);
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
  const std::lock_guard lock(tree_mutex_);
  if (cancelled()) return false;
  hooks_.push_back(hook);
  return true;
}

void ScopeState::detach(Hook& hook) {
  const std::lock_guard lock(tree_mutex_);
  hook.unlink();
}

}  // namespace fanout::internal
