#include "fanout/proxy/internal/interop/awaiter.h"

#include <atomic>

#include "fanout/proxy/internal/interop/notifier.h"

namespace fanout::internal {

class AwaiterCore::Resumer final : public Notifier {
 public:
  Resumer(AwaiterCore& awaiter, std::coroutine_handle<> coroutine)
      : Notifier(std::move(awaiter.source_)), awaiter_(&awaiter), coroutine_(coroutine) {}

  // The coroutine may be destroyed while it is suspended.
  void forget_awaiter() {
    awaiter_ = nullptr;
    cancel();
  }

 private:
  void complete_with(Handle settled) override {
    AwaiterCore* awaiter = awaiter_;
    if (awaiter == nullptr) return;
    awaiter->source_ = std::move(settled);
    coroutine_.resume();
  }

  std::atomic<AwaiterCore*> awaiter_;
  const std::coroutine_handle<> coroutine_;
};

AwaiterCore::~AwaiterCore() {
  if (resumer_ == nullptr) return;
  resumer_->forget_awaiter();
  resumer_->drop_reference();
}

void AwaiterCore::await_suspend(std::coroutine_handle<> coroutine) {
  resumer_ = new Resumer(*this, coroutine);
  resumer_->add_early_reference();
  // From here on the coroutine may run, and destroy this object.
  resumer_->launch();
}

}  // namespace fanout::internal
