#include "fanout/proxy/internal/combinators/gather.h"

#include <absl/strings/str_cat.h>

#include "fanout/loop/internal/shared_loop.h"
#include "fanout/proxy/internal/cancellation.h"
#include "fanout/proxy/internal/failure.h"

namespace fanout::internal {

GatherCore::GatherCore(std::vector<Handle> sources, Goal goal, const std::source_location& origin)
    // A pack leaves no room for the caller's place, and so its first proxy's stands in.
    : Operation(nearest_loop(),
                origin.line() == 0 && !sources.empty() ? sources[0]->origin() : origin),
      inputs_(sources.size()),
      kind_(goal.kind),
      needed_(kind_ == Goal::Kind::kSomeSucceed ? goal.count : sources.size()),
      failures_left_(sources.size() - needed_) {
  if (kind_ == Goal::Kind::kSomeSucceed) scope_ = current_context().scope;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    (void)*sources[i];  // An empty proxy throws here, to the caller.
    inputs_[i].source = std::move(sources[i]);
  }
}

Handle GatherCore::begin_gathering() {
  if (needed_ > 0 && needed_ <= inputs_.size()) return launch();
  Handle handle(this);
  if (needed_ == 0) {
    reach_goal();
  } else {
    fail(
        SharedFailure::of(Error(absl::InvalidArgumentError(absl::StrCat(
                              needed_, " of only ", inputs_.size(), " proxies can never succeed"))),
                          origin()));
  }
  return handle;
}

// While it can do without some input, none of them blocks it.
void GatherCore::list_blockers(std::vector<State*>& blockers) const {
  if (failures_left_ == 0) Operation::list_blockers(blockers);
}

void GatherCore::start() { watch(inputs_); }

void GatherCore::input_settled(std::size_t index) {
  const FailurePtr& failure = inputs_[index].source->failure();
  if (failure && kind_ != Goal::Kind::kAllSettle) {
    // If the caller's cancellation stopped an input, the goal might have been reached without it.
    if (first_failure_ && was_cancelled_with(scope_.get(), failure)) {
      first_failure_->read();
      first_failure_.reset();
    }
    if (!first_failure_) first_failure_ = failure;
    if (failures_left_ == 0) return fail(std::move(first_failure_));
    if (--failures_left_ == 0) blockers_changed();
    return;
  }
  if (kind_ == Goal::Kind::kSomeSucceed) winners_.push_back(index);
  if (--needed_ == 0) reach_goal();
}

void GatherCore::reach_goal() {
  std::vector<Handle> results;
  if (kind_ == Goal::Kind::kSomeSucceed) {
    for (const std::size_t index : winners_) results.push_back(std::move(inputs_[index].source));
    // Failures that the goal allowed for are dealt with.
    for (const Input& loser : inputs_) {
      if (loser.source && loser.source->ready() && loser.source->failure()) {
        loser.source->failure()->read();
      }
    }
  } else {
    results.reserve(inputs_.size());
    for (Input& input : inputs_) results.push_back(std::move(input.source));
  }
  void* value = combine(results);
  results.clear();
  succeed(value);
}

void GatherCore::clean_up() {
  inputs_ = std::vector<Input>();
  scope_.reset();
  first_failure_.reset();
}

}  // namespace fanout::internal
