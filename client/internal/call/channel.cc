#include "fanout/client/internal/call/channel.h"

#include <cstdint>
#include <utility>

#include "fanout/base/text.h"

namespace fanout::internal {

Channel::Channel(Scheduler& loop, std::shared_ptr<const Config> config)
    : loop_(loop.shared_from_this()),
      config_(std::move(config)),
      metrics_(std::make_unique<ServiceMetrics>(config_->backend.target.name)),
      budget_(config_->options.retry_budget),
      replicas_(std::make_unique<Replicas>(loop, config_, state_, *metrics_)),
      limiter_(loop, config_->options.max_calls_in_flight.value_or(SIZE_MAX),
               config_->options.max_queued_calls),
      breaker_(config_->options.circuit_breaker) {
  loop.on_shutdown(shutdown_hook_);
}

MethodState& Channel::method(std::string_view path, std::string_view name) {
  // A page often calls one method several times in a row.
  if (last_method_ == nullptr || last_method_->first != path) {
    last_method_ = &*methods_.try_emplace(to_absl(path), path, name, *config_).first;
  }
  return last_method_->second;
}

void Channel::retire(std::shared_ptr<Channel> channel) {
  channel->self_ = channel;
  if (!channel->loop_->schedule(channel->retire_job_)) channel->self_.reset();
}

// Closing is put off to a job, so that it comes after the loop has shut down the calls.
void Channel::loop_closing() { (void)loop_->schedule(close_job_); }

void Channel::close() {
  shutdown_hook_.unlink();
  close_job_.unlink();
  replicas_.reset();
  metrics_.reset();
  last_method_ = nullptr;
  methods_.clear();
  state_ = ConnectionState::kIdle;
  closed_ = true;
}

void Channel::retire_now() {
  close();
  // This may be the last reference, so it must outlive the use of every member.
  const std::shared_ptr<Channel> last = std::move(self_);
}

}  // namespace fanout::internal
