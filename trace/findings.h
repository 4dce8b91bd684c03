#pragma once

#include <cstdint>
#include <source_location>
#include <string>
#include <vector>

#include "fanout/proxy/trace.h"

// trace/ reads a finished Trace: its critical path, findings, and views for people.
namespace fanout {

// The calls that decided when the root ended, each of which could start only after the one before.
// Making any other call quicker gains nothing.
std::vector<Trace::Index> critical_path(const Trace& trace);

// Something in a trace that is worth a look.
struct Finding {
  enum class Kind : std::uint8_t {
    // Reads were started after a wait for another read, whose proxy they were not given. This is a
    // hint: they may have needed its value. The order of calls with side effects is never
    // questioned.
    kSequential,
    kBatchable,  // Five or more reads of one method of one service.
    kUnread,     // Nobody asked for a call's result, though the root succeeded.
  };

  Kind kind;
  std::source_location place;  // The line to change.
  std::string message;
  std::vector<Trace::Index> calls;
  Duration saving{};  // For kSequential: the most that starting them earlier could save.
};

// By kind, and then in order of the first call.
std::vector<Finding> findings(const Trace& trace);

}  // namespace fanout
