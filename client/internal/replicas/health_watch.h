#pragma once

#include <absl/status/status.h>

#include <optional>
#include <string>

#include "fanout/client/internal/config/config.h"
#include "fanout/client/internal/wire/transport.h"
#include "fanout/loop/internal/scheduler/timer.h"

namespace fanout::internal {

// Follows one replica's grpc.health.v1.Health/Watch for as long as its transport is ready, as
// gRFC A17 lays down. The call has the service's metadata and credentials, but passes no
// interceptor.
class HealthWatch final : Attempt {
 public:
  // `config` must have a health_check.
  HealthWatch(Scheduler& loop, Transport& transport, const Config& config, Callback changed);
  HealthWatch(const HealthWatch&) = delete;
  HealthWatch& operator=(const HealthWatch&) = delete;
  ~HealthWatch() { stop(); }

  // To be called when the transport's state has changed.
  void follow_transport();

  // OK if the replica serves. Nothing while its answer is awaited.
  const std::optional<absl::Status>& verdict() const { return verdict_; }

 private:
  void start();
  void restart();
  void stop();
  void conclude(absl::Status verdict);

  const Head& head() const override { return head_; }
  Outgoing next_outgoing() override { return {request_, true}; }
  void headers_received(Metadata /*headers*/) override {}
  absl::Status message_received(WireMessage message) override;
  void ended(Outcome outcome) override;

  Scheduler& loop_;
  Transport& transport_;
  const Callback changed_;
  Head head_;
  std::string request_;
  Exchange* exchange_ = nullptr;
  std::optional<absl::Status> verdict_;
  int failures_ = 0;  // Watches in a row that have not answered, the current one included.
  TimePoint started_;
  Timer restart_{Callback::to<&HealthWatch::restart>(this)};
};

}  // namespace fanout::internal
