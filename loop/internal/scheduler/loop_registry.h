#pragma once

#include <memory>
#include <vector>

#include "fanout/base/list.h"

namespace fanout::internal {

class Coroutine;
class Scheduler;

// Keeps a loop on the process's list of loops for as long as it lives. The list serves the dump of
// coroutines, the debugger, and the report of writes that are lost at exit.
class LoopRegistration : public Link {
 public:
  LoopRegistration(Scheduler& loop, const List<Coroutine>& coroutines);
  ~LoopRegistration();

  // In order of making. From any thread.
  static std::vector<std::shared_ptr<Scheduler>> all_loops();

 private:
  // tools/fanout-gdb.py expects this right after the links.
  [[maybe_unused]] const List<Coroutine>* const coroutines_;
  Scheduler& loop_;
};

}  // namespace fanout::internal
