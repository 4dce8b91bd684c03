#include "fanout/proxy/internal/mailbox.h"

#include <utility>
#include <vector>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/shared_loop.h"
#include "fanout/proxy/internal/operation.h"

namespace fanout::internal {

struct Mailbox::Line {
  const std::shared_ptr<Scheduler> loop = nearest_loop().shared_from_this();
  List<Message> messages;  // The first is running, or about to.
};

// It counts as a call with side effects, so that no loop stops while it is queued.
class Mailbox::Message final : public Operation, public Link {
 public:
  Message(std::shared_ptr<Line> line, TaskCore* task, Context context)
      : Operation(*line->loop, task->origin()),
        line_(std::move(line)),
        task_(task),
        context_(std::move(context)) {
    input_.source = Handle(task);
    loop().pending_writes().add();
  }

  void list_blockers(std::vector<State*>& blockers) const override {
    if (!linked()) return;
    blockers.push_back(first() ? static_cast<State*>(task_) : line_->messages.front());
  }

 private:
  bool first() const { return line_->messages.front() == this; }

  void start() override {
    line_->messages.push_back(*this);
    if (first()) (void)loop().schedule(run_);
  }

  void run() {
    running_ = true;
    watch({&input_, 1});
    try {
      task_->start(std::exchange(context_, {}));
    } catch (...) {
      fail(Failure::of_current_exception(origin()));
    }
  }

  void input_settled(std::size_t /*index*/) override { settle_as(std::move(input_.source)); }

  void stop(Stop reason) override {
    if (reason == Stop::kAbandoned) return;
    running_ ? task_->cancel() : Operation::stop(reason);
  }

  void clean_up() override {
    const bool was_first = linked() && first();
    unlink();
    run_.unlink();
    input_.source = {};
    if (Message* next = was_first ? line_->messages.front() : nullptr) {
      (void)loop().schedule(next->run_);
    }
    loop().pending_writes().remove();
  }

  const std::shared_ptr<Line> line_;
  TaskCore* const task_;  // Kept alive by input_.
  Input input_;
  Context context_;
  Hook run_{Callback::to<&Message::run>(this)};
  bool running_ = false;
};

Mailbox::Mailbox() : line_(std::make_shared<Line>()) {}

const Scheduler& Mailbox::loop() const { return *line_->loop; }

Handle Mailbox::post(TaskCore* task, Context context) const {
  return (new Message(line_, task, std::move(context)))->launch();
}

}  // namespace fanout::internal
