#include "fanout/proxy/internal/wait_edge.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <string>
#include <vector>

#include "fanout/loop/internal/text.h"
#include "fanout/loop/log.h"
#include "fanout/proxy/internal/task_core.h"

namespace fanout::internal {
namespace {

// Where each state on a way from `from` to `to` was started, from `to` back. Empty if there is
// none.
std::vector<std::string> find_way(State& from, const State& to) {
  absl::flat_hash_map<const State*, const State*> reached_from = {{&from, nullptr}};
  std::vector<State*> open = {&from};
  std::vector<State*> blockers;
  while (!open.empty() && !reached_from.contains(&to)) {
    const State* state = open.back();
    open.pop_back();
    if (state->home() != to.home() || state->ready()) continue;
    blockers.clear();
    state->list_blockers(blockers);
    for (State* blocker : blockers) {
      if (reached_from.try_emplace(blocker, state).second) open.push_back(blocker);
    }
  }
  std::vector<std::string> places;
  if (!reached_from.contains(&to)) return places;
  for (const State* state = &to; state != nullptr; state = reached_from[state]) {
    places.push_back(to_string(state->origin()));
  }
  return places;
}

bool is_blocked(const State& state, const Scheduler* loop) {
  if (state.home() != loop) return false;
  std::vector<State*> blockers;
  state.list_blockers(blockers);
  return !blockers.empty();
}

}  // namespace

WaitEdge::WaitEdge(State& awaited) : task_(TaskCore::current()) {
  if (task_ == nullptr) return;
  // A cycle needs an edge into the task and one out of what it awaits. Few waits have both.
  if (&awaited == task_ || (is_blocked(awaited, task_->home()) && task_->has_listeners())) {
    if (const auto way = find_way(awaited, *task_); !way.empty()) {
      const std::string message =
          absl::StrCat("this wait closes a cycle: the task started at ", way.front(), " waits for ",
                       absl::StrJoin(way.rbegin(), way.rend(), ", which waits for "));
      report(Diagnostic::Kind::kWaitCycle, message, task_->origin());
      cycle_ = Failure::expected(Error(absl::FailedPreconditionError(message)));
      return;
    }
  }
  task_->set_awaited(&awaited);
}

WaitEdge::~WaitEdge() {
  if (task_ != nullptr) task_->set_awaited(nullptr);
}

}  // namespace fanout::internal
