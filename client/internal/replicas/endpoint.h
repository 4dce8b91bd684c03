#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/client/internal/config/config.h"
#include "fanout/client/internal/policy/breaker.h"
#include "fanout/client/internal/replicas/health_watch.h"
#include "fanout/client/internal/wire/transport.h"

namespace fanout::internal {

// The same in every process, so that all front ends agree on a key's replica.
std::uint64_t stable_hash(std::string_view text);

// One replica as one loop knows it: the transport to it, and how it has been doing.
class Endpoint {
 public:
  // `changed` runs after each change of state(), and when a retired endpoint's last attempt ends.
  Endpoint(Scheduler& loop, const Config& config, const Address& address, Callback changed);

  const std::string& address() const { return address_; }
  const std::string& peer() const { return peer_; }  // For messages.
  std::uint64_t hash() const { return hash_; }

  // The transport's state, and while that is ready, the health check's.
  ConnectionState state() const;
  absl::Status last_error() const;
  void connect() { transport_->connect(); }

  // Null if too many are queued. Otherwise attempt_ended() must follow.
  Exchange* start(Attempt& attempt);
  void attempt_ended(absl::StatusCode code, TimePoint started);
  std::size_t in_flight() const { return in_flight_; }

  // It is no longer among the service's addresses.
  void retire() { retired_ = true; }

  Breaker& ejection() { return ejection_; }

  // The logarithm of its recent latency, in which failures count as slow. It sinks while there is
  // no news, so that a replica that has been shunned is tried again. Nothing before any attempt.
  std::optional<double> log_latency(TimePoint time) const;

 private:
  void transport_changed();
  void record_latency(absl::StatusCode code, TimePoint started);

  const std::string address_;
  const std::string peer_;
  const std::uint64_t hash_;
  const Callback changed_;
  const bool tracks_latency_;
  const std::unique_ptr<Transport> transport_;
  std::optional<HealthWatch> health_;
  Breaker ejection_;
  std::size_t in_flight_ = 0;
  bool retired_ = false;
  std::optional<double> log_latency_;
  TimePoint measured_at_;
};

}  // namespace fanout::internal
