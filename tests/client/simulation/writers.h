#pragma once

#include <cstdint>
#include <vector>

#include "fanout/proxy/task_group.h"
#include "tests/client/simulation/fleet.h"

namespace fanout::test {

// Clients of a store that the replicas share. Each puts ever newer values under a key of its own,
// one after another, for `length`.
class Writers {
 public:
  Writers(Protocol& protocol, int count, Duration length);

  // Waits for the writers, ends the fleet's faults, and counts the times that a put which had been
  // acknowledged ran again after a newer one. A put that failed may take effect at any time.
  int writes_undone(Fleet& fleet);

  int puts_between(TimePoint from, TimePoint to) const;

 private:
  struct Put {
    int writer;
    TimePoint began;
    bool acknowledged = false;
  };

  void write(Protocol& protocol, int writer, TimePoint end);

  std::vector<Put> puts_;  // By id, which is also the value.
  TaskGroup tasks_;
};

}  // namespace fanout::test
