#include "fanout/proxy/task_group.h"

#include <exception>
#include <stdexcept>

#include "fanout/loop/internal/waiter.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/internal/failure.h"

namespace fanout {

using internal::Reference;
using internal::TaskCore;

// A task that has not ended. It deletes itself when it does.
class TaskGroup::Entry : public internal::Link {
 public:
  Entry(TaskGroup& group, TaskCore& task) : group_(group), task_(task) {
    group.entries_.push_back(*this);
    ++group.size_;
    task.on_end(&on_end_);
  }

  TaskCore& task() const { return task_; }

  // For a task that could not be waited for.
  void disown() {
    task_.on_end(nullptr);
    delete this;
  }

 private:
  ~Entry() { --group_.size_; }

  void task_ended() {
    unlink();
    group_.note_end(task_);
    delete this;
  }

  TaskGroup& group_;
  TaskCore& task_;
  const Reference keep_{task_};
  const internal::Hook on_end_{internal::Callback::to<&Entry::task_ended>(this)};
};

TaskGroup::TaskGroup() : exceptions_at_start_(std::uncaught_exceptions()) {}

TaskGroup::~TaskGroup() {
  while (const Entry* entry = entries_.front()) {
    if (std::uncaught_exceptions() > exceptions_at_start_ || cancelled()) cancel();
    TaskCore& task = entry->task();
    const Reference keep(task);
    task.join();
    if (!task.ready()) entries_.front()->disown();
  }
}

void TaskGroup::adopt(TaskCore* task) {
  if (task == nullptr) throw std::logic_error("fanout: TaskGroup::add was given an empty Task");
  const Reference keep(*task);
  task->drop_reference();
  if (task->ready()) return note_end(*task);
  new Entry(*this, *task);
  if (cancelled_) task->cancel();
}

void TaskGroup::note_end(const TaskCore& task) {
  if (failure_ || task.state() != TaskState::kFailed) return;
  failure_ = task.failure();
  cancel();
}

void TaskGroup::wait() {
  while (const Entry* entry = entries_.front()) {
    TaskCore& task = entry->task();
    const Reference keep(task);
    const internal::FailurePtr failure = task.wait();
    if (!task.ready()) (failure_ ? failure_ : failure)->raise();
  }
  if (failure_) failure_->raise();
  // The tasks may have ended only because the caller was cancelled.
  internal::throw_if_cancelled();
}

void TaskGroup::cancel() {
  if (std::exchange(cancelled_, true)) return;
  for (const Entry* entry = entries_.front(); entry != nullptr; entry = entries_.next(*entry)) {
    entry->task().cancel();
  }
}

}  // namespace fanout
