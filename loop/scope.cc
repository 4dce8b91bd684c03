#include "fanout/loop/scope.h"

#include <algorithm>
#include <utility>

#include "fanout/loop/internal/context.h"
#include "fanout/loop/internal/context_guards.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout {
namespace {

using internal::ScopeState;

// A scope that listens to its stop token for as long as anything started in it lives.
struct StoppableScope : ScopeState {
  using ScopeState::ScopeState;

  std::optional<std::stop_callback<internal::Callback>> on_stop;
};

std::shared_ptr<const Metadata> merged(std::shared_ptr<const Metadata> outer,
                                       const Metadata& inner) {
  if (inner.empty()) return outer;
  auto both = std::make_shared<Metadata>(outer ? *outer : Metadata());
  both->override_with(inner);
  return both;
}

}  // namespace

std::shared_ptr<ScopeState> internal::make_scope(const Context& outer,
                                                 const ScopeOptions& options) {
  TimePoint deadline = options.deadline.value_or(kNever);
  if (options.timeout) deadline = std::min(deadline, after(now(), *options.timeout));
  if (!options.shield) deadline = std::min(deadline, outer.deadline());
  auto parent = options.shield ? nullptr : outer.scope;
  auto metadata = merged(outer.metadata(), options.metadata);

  if (!options.stop_token.stop_possible()) {
    return ScopeState::make(std::move(parent), deadline, std::move(metadata));
  }
  auto state = std::make_shared<StoppableScope>(std::move(parent), deadline, std::move(metadata));
  state->on_stop.emplace(options.stop_token,
                         Callback::to<&ScopeState::cancel, ScopeState>(state.get()));
  return state;
}

// A coroutine's Context has a fixed address, so its contents are swapped. Any other caller may
// share its Context with others, and is pointed to the new one.
internal::PrivateContext::PrivateContext(const ScopeOptions& options)
    : context_(current_context()), outer_(this_thread().context) {
  require_known_stack();
  context_.scope = make_scope(context_, options);
  if (this_thread().coroutine != nullptr) {
    std::swap(*outer_, context_);
  } else {
    this_thread().context = &context_;
  }
}

internal::PrivateContext::~PrivateContext() {
  if (this_thread().context == &context_) {
    this_thread().context = outer_;
  } else {
    std::swap(*outer_, context_);
  }
}

Scope::Scope(const ScopeOptions& options) {
  internal::require_on_stack(this, "Scope");
  internal::Context& context = internal::current_context();
  state_ = internal::make_scope(context, options);
  outer_ = std::exchange(context.scope, state_);
}

Scope::~Scope() { internal::current_context().scope = std::move(outer_); }

void Scope::cancel() { state_->cancel(); }

TimePoint current_deadline() { return internal::current_context().deadline(); }

Metadata current_metadata() {
  const std::shared_ptr<const Metadata> metadata = internal::current_context().metadata();
  return metadata ? *metadata : Metadata();
}

bool cancelled() {
  const internal::ThreadState& thread = internal::this_thread();
  if (thread.coroutine != nullptr && thread.scheduler->closing()) return true;
  const auto& scope = internal::current_context().scope;
  return scope && scope->cancelled();
}

}  // namespace fanout
