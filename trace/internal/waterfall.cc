#include "fanout/trace/internal/waterfall.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <span>
#include <utility>

#include "fanout/trace/findings.h"
#include "fanout/trace/internal/words.h"

namespace fanout::internal {
namespace {

using Index = Trace::Index;

std::string trouble_of(const Waterfall::Row& row) {
  std::vector<std::string> words;
  if (!row.span->ended && row.span->kind != Trace::Span::Kind::kRoot)
    words.emplace_back("not ended");
  if (row.span->status != absl::StatusCode::kOk) {
    words.push_back(absl::StatusCodeToString(row.span->status));
  }
  if (row.attempts.size() > 1) words.push_back(absl::StrCat(row.attempts.size(), " attempts"));
  return absl::StrJoin(words, ", ");
}

std::string describe(const Trace& trace, const Hold& hold) {
  const Trace::Span& waiter = trace.spans[hold.first->waiter];
  const bool is_root = waiter.kind == Trace::Span::Kind::kRoot;
  const char* root = trace.http_status != 0 ? "page" : "root";
  const std::string length = milliseconds(covered(hold.intervals));
  const std::string place = where(*hold.first);
  if (place.empty() && !is_root) {
    return absl::StrCat("held the ", label(waiter), " started at ", short_place(waiter.place),
                        " for ", length);
  }
  return absl::StrCat("held the ", is_root ? root : label(waiter), " ", length,
                      place.empty() ? "" : " ", place);
}

TimePoint sent_at(const Trace& trace, const Waterfall::Row& row) {
  const Trace::Span& span = *row.span;
  if (!span.is_call()) return span.start;
  // An attempt is recorded when it ends, so only of a call that has ended is it known to have none.
  const bool never_sent = span.ended && row.attempts.empty() && !trace.truncated;
  return never_sent ? span.end : inputs_ready_at(trace, span);
}

std::string describe(const Trace& trace, const std::vector<Index>& path) {
  if (path.empty()) return "No call is on the critical path";
  constexpr std::size_t kMostNamed = 6;
  std::vector<std::string> steps;
  for (const Index call : std::span(path).first(std::min(path.size(), kMostNamed))) {
    steps.push_back(label(trace.spans[call]));
  }
  if (path.size() > kMostNamed) steps.push_back(absl::StrCat(path.size() - kMostNamed, " more"));
  return "Critical path: " + absl::StrJoin(steps, " → ");
}

}  // namespace

Waterfall::Waterfall(const Trace& of) : trace(of) {
  std::vector<Row> by_span(trace.spans.size());
  for (const Trace::Attempt& attempt : trace.attempts)
    by_span[attempt.call].attempts.push_back(&attempt);
  for (const Trace::Wait& wait : trace.waits) {
    if (!trace.spans[wait.waiter].is_coroutine()) continue;
    by_span[wait.waiter].still.push_back({wait.start, wait.end});
  }
  const std::vector<Index> path = critical_path(trace);
  for (const Index call : path) by_span[call].critical = true;
  verdict = describe(trace, path);

  std::vector<Hold> holds = holds_of(trace);
  std::vector<std::vector<Index>> children(trace.spans.size());
  // The latest first, so that the earliest comes off the stack first.
  for (Index i = trace.spans.size() - 1; i > 0; --i) children[trace.spans[i].parent].push_back(i);
  for (std::vector<std::pair<Index, int>> todo = {{0, 0}}; !todo.empty();) {
    const auto [index, depth] = todo.back();
    todo.pop_back();
    const Trace::Span& span = trace.spans[index];
    const bool shown = span.kind != Trace::Span::Kind::kProxy;
    for (const Index child : children[index]) todo.emplace_back(child, shown ? depth + 1 : depth);
    if (!shown) continue;
    Row& row = rows.emplace_back(std::move(by_span[index]));
    row.span = &span;
    row.depth = depth;
    row.sent = sent_at(trace, row);
    row.trouble = trouble_of(row);
    if (holds[index].first == nullptr) continue;
    row.held = describe(trace, holds[index]);
    row.still = std::move(holds[index].intervals);
  }
}

double Waterfall::position(TimePoint time) const {
  const std::chrono::duration<double> whole = std::max(trace.duration(), Duration(1));
  return std::clamp((time - trace.root().start) / whole, 0.0, 1.0);
}

}  // namespace fanout::internal
