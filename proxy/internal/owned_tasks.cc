#include "fanout/proxy/internal/owned_tasks.h"

#include "fanout/proxy/internal/task_core.h"

namespace fanout::internal {

OwnedTasks::OwnedTasks(TaskCore& task) : last_(&task) {
  task.add_early_reference();
  task.next_owned_ = &task;
}

void OwnedTasks::append(OwnedTasks& input) {
  TaskCore* const added = std::exchange(input.last_, nullptr);
  // If the ring holds more than this one, they all came through here before.
  added->is_input_.store(true, std::memory_order_relaxed);
  if (last_ != nullptr) std::swap(last_->next_owned_, added->next_owned_);
  last_ = added;
}

TaskCore* OwnedTasks::pop() {
  if (last_ == nullptr) return nullptr;
  TaskCore* const first = last_->next_owned_;
  if (first == last_) {
    last_ = nullptr;
  } else {
    last_->next_owned_ = first->next_owned_;
  }
  return first;
}

void OwnedTasks::join_all() noexcept {
  while (TaskCore* task = pop()) {
    task->join();
    task->drop_reference();
  }
}

}  // namespace fanout::internal
