#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "fanout/client/internal/config/config.h"
#include "fanout/client/internal/policy/verdict.h"
#include "fanout/client/internal/replicas/latency_estimate.h"
#include "fanout/client/internal/replicas/method_record.h"
#include "fanout/client/internal/replicas/standing.h"
#include "fanout/client/internal/replicas/track_record.h"
#include "fanout/client/internal/wire/transport.h"

namespace fanout::internal {

// The same in every process, so that all front ends agree on a key's replica.
std::uint64_t stable_hash(std::string_view text);

// What an attempt's outcome says about its replica. One that never reached it says nothing.
inline Verdict verdict_of(const Outcome& outcome) {
  if (outcome.status.ok()) return Verdict::kAnswered;
  const bool reached = outcome.reach == Reach::kMaybeExecuted || outcome.reach == Reach::kRefused;
  if (!reached || outcome.blame == Blame::kClient) return Verdict::kNone;
  if (outcome.blame == Blame::kRequest) return Verdict::kAbandoned;
  return outcome.blame == Blame::kReplica ? Verdict::kFailed : Verdict::kAnswered;
}

// What is known of a replica. The OutlierDetector writes it, and the Balancer reads it.
struct Assessment {
  TrackRecord record;
  Standing standing;
  List<Hook> stuck;  // The rescues of its late reads, and of streams that have had no reply.
  std::uint64_t last_answer = 0;  // Its place among all the service's answers.
  Ticks last_answer_at = 0;
  std::int64_t trouble = 0;  // Attempts that have failed or been late since its last answer.
  int late_attempts = 0;     // Still in flight.
  LatencyEstimate latency;   // Only for Balancing::kPowerOfTwoChoices.
};

// One replica as one loop knows it: the transport to it, and how it has been doing.
class Endpoint : public Assessment {
 public:
  // `changed` runs after each change of state(), and when a retired endpoint's last attempt ends.
  Endpoint(Scheduler& loop, const Config& config, const Address& address, std::uint64_t id,
           Callback changed);

  std::uint64_t id() const { return id_; }  // Unlike its place in memory, never reused.
  const Address& address() const { return address_; }
  const std::string& peer() const { return peer_; }  // For messages.
  std::uint64_t hash() const { return hash_; }

  // The transport's state, and while that is ready, the health check's.
  ConnectionState state() const;
  absl::Status last_error() const;
  void connect() { transport_->connect(); }

  // Whether it has lost its connection since this was last asked.
  bool take_ended_connection() { return std::exchange(connection_ended_, false); }

  // The lookup that must confirm its address before that is dialled again.
  std::uint64_t lookup_needed() const { return lookup_needed_; }
  void await_lookup(std::uint64_t number) { lookup_needed_ = number; }

  // Null if too many are queued. Otherwise attempt_ended() must follow.
  Exchange* start(Attempt& attempt) {
    Exchange* exchange = transport_->start(attempt);
    if (exchange != nullptr) ++in_flight_;
    return exchange;
  }
  void attempt_ended() {
    if (--in_flight_ == 0 && retired_) changed_();
  }
  std::size_t in_flight() const { return in_flight_; }

  // It is no longer among the service's addresses.
  void retire() { retired_ = true; }
  bool retired() const { return retired_; }

 private:
  void transport_changed();

  const Address address_;
  const std::string peer_;
  const std::uint64_t hash_;
  const Callback changed_;
  const std::uint64_t id_;
  const std::unique_ptr<Transport> transport_;
  std::unique_ptr<HealthCheck> health_;
  std::size_t in_flight_ = 0;
  bool retired_ = false;
  bool connected_ = false;
  bool connection_ended_ = false;
  std::uint64_t lookup_needed_ = 0;
};

}  // namespace fanout::internal
