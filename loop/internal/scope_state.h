#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "fanout/base/hook.h"
#include "fanout/base/spares.h"
#include "fanout/base/spin_lock.h"
#include "fanout/loop/clock.h"
#include "fanout/loop/metadata.h"

namespace fanout::internal {

// A node in the tree of scopes and tasks. Deadline and metadata are fixed; cancellation flows from
// parent to child. Work that was started in a scope keeps the node alive. Thread-safe.
class ScopeState : public Link {
 public:
  // `parent` may be null. It gives cancellation only. Every task has one, so it is made of spares.
  static std::shared_ptr<ScopeState> make(std::shared_ptr<ScopeState> parent, TimePoint deadline,
                                          std::shared_ptr<const Metadata> metadata) {
    return std::allocate_shared<ScopeState>(spares::Allocator<ScopeState>(), std::move(parent),
                                            deadline, std::move(metadata));
  }

  ScopeState(std::shared_ptr<ScopeState> parent, TimePoint deadline,
             std::shared_ptr<const Metadata> metadata);
  ScopeState(const ScopeState&) = delete;
  ScopeState& operator=(const ScopeState&) = delete;
  ~ScopeState();

  TimePoint deadline() const { return deadline_; }
  const std::shared_ptr<const Metadata>& metadata() const { return metadata_; }
  bool cancelled() const;

  void cancel();

  // Has `hook` run on cancellation, or returns false if that has happened. It runs on the
  // cancelling thread under the tree's lock, so it may only wake a waiter or schedule a job.
  [[nodiscard]] bool attach(Hook& hook);

  // After this, `hook` is not running and never will.
  void detach(Hook& hook);

 private:
  friend class RequestState;

  std::shared_ptr<ScopeState> parent_;
  const TimePoint deadline_;
  const std::shared_ptr<const Metadata> metadata_;
  SpinLock& tree_lock_;
  // A node joins its parent's children only once a hook is attached at or below it. Until then it
  // costs no lock, and asks its parent whether it is cancelled.
  std::atomic<bool> joined_ = false;
  std::atomic<bool> cancelled_ = false;
  bool is_request_ = false;
  List<Hook> hooks_;
  List<ScopeState> children_;
};

}  // namespace fanout::internal
