#pragma once

#include <memory>

#include "fanout/loop/internal/context.h"
#include "fanout/proxy/internal/task_core.h"

namespace fanout::internal {

// The messages of one Actor, which run one at a time on the loop where it was made.
class Mailbox {
 public:
  Mailbox();

  const Scheduler& loop() const;

  // Queues `task`, which is new and belongs to loop(), to run in a child of `context`. Returns a
  // handle to its result. From any thread.
  Handle post(TaskCore* task, Context context) const;

 private:
  class Message;
  struct MessageQueue;

  std::shared_ptr<MessageQueue> queue_;
};

}  // namespace fanout::internal
