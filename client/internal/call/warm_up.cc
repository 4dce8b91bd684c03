#include "fanout/client/internal/call/warm_up.h"

#include <absl/strings/str_cat.h>

#include "fanout/base/text.h"
#include "fanout/client/internal/call/channel_set.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/internal/failure.h"
#include "fanout/proxy/internal/operation.h"

namespace fanout::internal {
namespace {

class WarmUp final : public Operation, Candidate {
 public:
  WarmUp(Binding binding, const std::source_location& origin)
      : Operation(loop_for_calls(), origin),
        binding_(std::move(binding)),
        scope_deadline_(current_deadline()) {}

 private:
  void start() override {
    Channel& channel = binding_.channels->open(loop());
    const MethodSettings settings = channel.config().settings_of("");
    const bool* wait = settings.find(&CallOptions::wait_for_ready, binding_.options.get());
    waits_for_ready_ = wait != nullptr && *wait;
    const Duration timeout =
        settings.timeout(binding_.options.get(), /*must_end=*/true, scope_deadline_);
    loop().set_timer(timer_, std::min(scope_deadline_, after(now(), timeout)));
    replicas_ = &channel.replicas();
    replicas_->pick(*this);
  }

  // Whoever drops the proxy still wants the connection.
  void stop(Stop reason) override {
    if (reason != Stop::kAbandoned) Operation::stop(reason);
  }

  void clean_up() override {
    timer_.cancel();
    poll_timer_.cancel();
    if (replicas_ != nullptr) replicas_->withdraw(*this);
    binding_ = {};
  }

  void expire() {
    const absl::Status cause = replicas_->last_error();
    report(absl::DeadlineExceededError(absl::StrCat("no connection by the deadline",
                                                    cause.ok() ? "" : ": ", cause.message())),
           binding_.channels->config().backend.target.name);
  }

  // A transport with a connection of its own takes calls in any state, and must be asked.
  void poll() {
    const Backend& backend = binding_.channels->config().backend;
    const auto state =
        backend.own_state ? backend.own_state(/*connect=*/true) : ConnectionState::kReady;
    if (state == ConnectionState::kReady) return succeed(&nothing_);
    if (state == ConnectionState::kFailed && !waits_for_ready_) {
      return report(absl::UnavailableError("the channel cannot connect"), backend.target.name);
    }
    loop().set_timer(poll_timer_, now() + std::chrono::milliseconds(5));
  }

  bool waits_for_ready() const override { return waits_for_ready_; }
  void picked(Endpoint& /*endpoint*/) override { poll(); }
  void refused(Outcome outcome, std::string_view peer) override { report(outcome.status, peer); }

  void report(const absl::Status& status, std::string_view peer) {
    fail(SharedFailure::of(Error(status, absl::StrCat("connecting to ", to_absl(peer))), origin()));
  }

  Binding binding_;
  const TimePoint scope_deadline_;
  bool waits_for_ready_ = false;
  Replicas* replicas_ = nullptr;
  Timer timer_{Callback::to<&WarmUp::expire>(this)};
  Timer poll_timer_{Callback::to<&WarmUp::poll>(this)};
  Nothing nothing_;
};

}  // namespace

Handle warm_up(const Binding& binding, const std::source_location& origin) {
  return (new WarmUp(binding, origin))->launch();
}

}  // namespace fanout::internal
