#pragma once

#include <functional>
#include <source_location>

#include "fanout/base/hook.h"
#include "fanout/loop/internal/wait_list.h"
#include "fanout/proxy/task.h"
#include "fanout/proxy/task_group.h"

namespace fanout::internal {

// A task that calls `flush` after each turn in which there was a request(), and a last time when it
// is destroyed or cancelled. It then waits for the tasks that `flush` has started.
class BatchPump {
 public:
  BatchPump(std::function<void(TaskGroup&)> flush, const std::source_location& place);
  BatchPump(const BatchPump&) = delete;
  BatchPump& operator=(const BatchPump&) = delete;
  ~BatchPump();

  // False if there will be no further flush. Throws std::logic_error off the pump's loop.
  bool request();

 private:
  void run();
  void wake();

  const std::function<void(TaskGroup&)> flush_;
  Scheduler* const loop_;
  bool due_ = false;
  bool stopped_ = false;
  WaitList sleeper_;
  Hook turn_ended_{Callback::to<&BatchPump::wake>(this)};
  Task<void> task_;
};

}  // namespace fanout::internal
