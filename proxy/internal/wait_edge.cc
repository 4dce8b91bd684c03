#include "fanout/proxy/internal/wait_edge.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <string>
#include <vector>

#include "fanout/base/text.h"
#include "fanout/loop/internal/waiter.h"
#include "fanout/loop/log.h"
#include "fanout/proxy/internal/task_core.h"

namespace fanout::internal {
namespace {

// Where each state on a way from `from` to `to` was started, from `to` back. Empty if there is
// none.
std::vector<std::string> find_way(State& from, const State& to) {
  std::vector<State*> blockers;
  if (from.home() == to.home()) from.list_blockers(blockers);
  if (blockers.empty() && &from != &to) return {};  // Most waits end here, with nothing allocated.

  absl::flat_hash_map<const State*, const State*> reached_from = {{&from, nullptr}};
  std::vector<State*> open = {&from};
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

}  // namespace

WaitEdge::WaitEdge(State& awaited, const Waiter& waiter)
    : awaited_(awaited), waiter_(waiter), task_(TaskCore::current()) {
  if (task_ == nullptr) return;
  // A cycle needs an edge into the task.
  if (&awaited == task_ || task_->has_listeners()) {
    if (const auto way = find_way(awaited, *task_); !way.empty()) {
      const std::string message =
          absl::StrCat("this wait closes a cycle: the task started at ", way.front(), " waits for ",
                       absl::StrJoin(way.rbegin(), way.rend(), ", which waits for "));
      report(Diagnostic::Kind::kWaitCycle, message, task_->origin());
      cycle_ = Failure::expected(Error(absl::FailedPreconditionError(message)));
      return;
    }
  }
  task_->set_edge(this);
}

WaitEdge::~WaitEdge() {
  if (task_ != nullptr) task_->set_edge(nullptr);
}

State* WaitEdge::awaited() const { return waiter_.ended() ? nullptr : &awaited_; }

}  // namespace fanout::internal
