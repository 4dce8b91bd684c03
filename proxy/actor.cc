#include "fanout/proxy/actor.h"

#include <absl/strings/str_cat.h>

#include <string>
#include <utility>
#include <vector>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/shared_loop.h"
#include "fanout/proxy/internal/failure.h"
#include "fanout/proxy/internal/operation.h"

namespace fanout::internal {

struct Mailbox::MessageQueue {
  const std::shared_ptr<Scheduler> loop = nearest_loop().shared_from_this();
  List<Message> messages;  // The first is running, or about to.
};

// It counts as a call with side effects, so that no loop stops while it is queued.
class Mailbox::Message final : public Operation, public Link {
 public:
  Message(std::shared_ptr<MessageQueue> queue, TaskCore* task, Context context)
      : Operation(*queue->loop, task->origin()),
        queue_(std::move(queue)),
        task_(task),
        context_(std::move(context)) {
    input_.source = Handle(task);
    loop().pending_writes().add();
  }

  void list_blockers(std::vector<State*>& blockers) const override {
    if (!linked()) return;
    blockers.push_back(first() ? static_cast<State*>(task_) : queue_->messages.front());
  }

 private:
  bool first() const { return queue_->messages.front() == this; }

  void start() override {
    queue_->messages.push_back(*this);
    blockers_changed();
    if (first()) (void)loop().schedule(run_);
  }

  void run() {
    running_ = true;
    watch({&input_, 1});
    try {
      task_->start(std::exchange(context_, {}));
    } catch (...) {
      fail(SharedFailure::of_current_exception(origin()));
    }
  }

  void input_settled(std::size_t /*index*/) override {
    if (loop().closing() && code_of(task_->failure()) == absl::StatusCode::kCancelled) {
      task_->failure()->read();
      return fail_as_lost("cut short");
    }
    settle_as(std::move(input_.source));
  }

  // Unlike a cancellation that somebody asked for, this is logged if nobody reads it.
  void fail_as_lost(const char* how) {
    const std::string cause =
        absl::StrCat("a message to an actor was ", how, ", since its loop was destroyed");
    fail(SharedFailure::of(Error(absl::CancelledError(cause), {}, /*maybe_executed=*/running_),
                           origin()));
  }

  void stop(Stop reason) override {
    if (reason == Stop::kAbandoned) return;
    if (running_) return task_->cancel();
    if (reason == Stop::kShutdown) return fail_as_lost("not run");
    Operation::stop(reason);
  }

  void clean_up() override {
    const bool was_first = linked() && first();
    unlink();
    run_.unlink();
    input_.source = {};
    if (Message* next = was_first ? queue_->messages.front() : nullptr) {
      // The next one now blocks all behind it, and is blocked by its own task.
      pass_mark_to(*next);
      (void)loop().schedule(next->run_);
    }
    loop().pending_writes().remove();
  }

  const std::shared_ptr<MessageQueue> queue_;
  TaskCore* const task_;  // Kept alive by input_.
  Input input_;
  Context context_;
  Hook run_{Callback::to<&Message::run>(this)};
  bool running_ = false;
};

Mailbox::Mailbox() : queue_(std::make_shared<MessageQueue>()) {}

const Scheduler& Mailbox::loop() const { return *queue_->loop; }

Handle Mailbox::post(TaskCore* task, Context context) const {
  return (new Message(queue_, task, std::move(context)))->launch();
}

}  // namespace fanout::internal
