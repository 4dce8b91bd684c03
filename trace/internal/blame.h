#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "fanout/proxy/trace.h"

// Which calls a trace's waits were really for.
namespace fanout::internal {

// Calls `visit` with the span that `wait` was for, then with what held that one up, and so on back,
// for as long as it returns true.
void walk_back(const Trace& trace, Trace::Index wait, absl::FunctionRef<bool(Trace::Index)> visit);

struct Interval {
  TimePoint from;
  TimePoint until;
};

// When `call` had all the proxies that it was given, and so could be sent.
TimePoint inputs_ready_at(const Trace& trace, const Trace::Span& call);

// When coroutines stood still for a call, whether through its own proxy or one that depends on it.
struct Hold {
  const Trace::Wait* first = nullptr;  // Null if none did.
  std::vector<Interval> intervals;     // In order, and apart.
};

// One for each span.
std::vector<Hold> holds_of(const Trace& trace);

// The time that any of `intervals` covers.
Duration covered(std::vector<Interval> intervals);

}  // namespace fanout::internal
