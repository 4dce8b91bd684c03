#pragma once

#include <string>
#include <vector>

#include "fanout/proxy/trace.h"
#include "fanout/trace/internal/blame.h"

namespace fanout::internal {

// A trace laid out in rows, as all three views show it. It refers to the trace.
struct Waterfall {
  explicit Waterfall(const Trace& of);

  // A coroutine or a call.
  struct Row {
    const Trace::Span* span = nullptr;
    int depth = 0;
    bool critical = false;

    // From the start of a call until here it was not in flight, but waited for its arguments.
    TimePoint sent{};

    // For a call, when coroutines stood still for it. For a coroutine, when it stood still.
    std::vector<Interval> still{};

    std::vector<const Trace::Attempt*> attempts{};
    std::string trouble{};  // "UNAVAILABLE, 2 attempts", or empty.
    std::string held{};     // "held the page 20.1 ms in demo::home()", or empty.
  };

  // Where `time` lies between the root's start and end, from 0 to 1.
  double position(TimePoint time) const;

  const Trace& trace;
  std::vector<Row> rows;  // Each under the coroutine that started it.
  std::string verdict;    // "Critical path: Catalog/GetProduct → Pricing/GetPrice".
};

}  // namespace fanout::internal
