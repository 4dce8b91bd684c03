#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "fanout/client/internal/policy/verdict.h"
#include "fanout/client/internal/replicas/endpoint.h"
#include "fanout/client/internal/replicas/method_record.h"
#include "fanout/client/internal/replicas/service_metrics.h"
#include "fanout/loop/internal/scheduler/timer.h"

namespace fanout::internal {

// Judges a service's replicas, by the rules of docs/replicas.md: it keeps each one's record, ejects
// those that do much worse than the rest, and has the reads that are stuck rescued. As in gRFC A50,
// a replica is measured against its peers. Unlike there, it is judged at each bad attempt.
class OutlierDetector {
 public:
  OutlierDetector(Scheduler& loop, const ServiceOptions& options, ServiceMetrics& metrics);

  // `ready` are connected, out of `total`.
  void set_replicas(std::span<Endpoint* const> ready, std::size_t total);

  // The ready replicas that are not ejected.
  std::span<Endpoint* const> in_service() const { return in_service_; }

  // Whether a read could do better in service than on an ejected replica.
  bool service_works() const {
    return policy_ && !in_service_.empty() && trouble_in_service_ < policy_->failures;
  }

  // For each attempt that an Endpoint has started. One that is `rescuable` may have its hook run.
  void attempt_began(Flight& flight, MethodRecord& method, bool unary, bool rescuable) {
    flight.method = active_ ? &method : nullptr;
    if (!active_) return;
    Endpoint& endpoint = *flight.endpoint;
    flight.answers_before = answers_;
    flight.late = flight.excused = flight.copied = false;
    flight.rescuable = rescuable && policy_;
    // How long a stream lasts says nothing of its replica, so it is never late itself.
    if (unary) {
      if (!method.linked()) start_ticking(method);
      method.watch(flight, ticks_);
    } else if (flight.rescuable) {
      endpoint.stuck.push_back(flight.rescue);
    }
    if (tracks_latency_) flight.started = now();
    makes_reads_ |= unary && rescuable;
    if (endpoint.standing.ejected())
      endpoint.standing.begin_trial(policy_.value(), unary && rescuable);
  }
  void attempt_ended(Flight& flight, Verdict verdict);

 private:
  void start_ticking(MethodRecord& method);
  void tick();
  void found_late(Flight& flight);
  void record_answer(const Flight& flight);
  void note_trouble(Endpoint& endpoint);
  void accuse(const Flight& flight, bool proven);
  void settle_pending(MethodRecord& method, const Endpoint& witness);
  void charge(Endpoint& endpoint, std::optional<std::uint64_t> key);
  void judge_charged();
  bool is_outlier(const Endpoint& endpoint) const;
  void hurry_ejected();
  void rescue_stuck(Endpoint& endpoint);
  void list_in_service();

  Scheduler& loop_;
  const std::optional<BreakerPolicy> policy_;
  const bool tracks_latency_;
  ServiceMetrics& metrics_;
  List<MethodRecord> watched_;  // Those with unary attempts in flight.
  Ticks ticks_ = 0;
  Timer timer_{Callback::to<&OutlierDetector::tick>(this)};
  bool active_ = false;  // There is more than one replica to judge, and a use for the judgement.
  bool makes_reads_ = false;
  std::uint64_t answers_ = 0;
  std::int64_t trouble_in_service_ = 0;  // Since the latest answer.
  std::vector<Endpoint*> ready_;
  std::vector<Endpoint*> in_service_;
  std::vector<Endpoint*> charged_;  // To be judged once all that is known is on the records.
};

}  // namespace fanout::internal
