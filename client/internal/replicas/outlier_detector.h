#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "fanout/client/internal/policy/budget.h"
#include "fanout/client/internal/policy/verdict.h"
#include "fanout/client/internal/replicas/endpoint.h"
#include "fanout/client/internal/replicas/overdue_watch.h"
#include "fanout/client/internal/replicas/probe.h"
#include "fanout/client/internal/replicas/service_metrics.h"
#include "fanout/loop/internal/scheduler/timer.h"

namespace fanout::internal {

// Judges a service's replicas. It keeps each one's record from the attempts that fail or become
// overdue, takes those that do much worse than the rest out of service, rescues the calls that are
// stuck on them, and probes them until they are well. The balancers read the same records.
//
// As in gRFC A50, a replica is measured against its peers and only a bounded share is ever out.
// Unlike there, it is judged at each bad attempt and not every ten seconds.
class OutlierDetector final : Probe::Owner {
 public:
  OutlierDetector(Scheduler& loop, const ServiceOptions& options, Budget& budget,
                  ServiceMetrics& metrics);

  // `ready` are connected, out of `total`. An endpoint must be forgotten before it is destroyed.
  void set_replicas(std::span<Endpoint* const> ready, std::size_t total);
  void forget(Endpoint& endpoint);

  // The ready replicas that calls should go to. Not empty if any is ready.
  std::span<Endpoint* const> in_service() const {
    return in_service_.empty() ? ready_ : in_service_;
  }

  // Whether there is more than one replica to judge, and a use for the judgement.
  bool active() const { return active_; }

  // For each attempt that an Endpoint has started. `pace` is null for a stream.
  void attempt_began(Flight& flight, Endpoint& endpoint, MethodPace* pace) {
    flight.endpoint = &endpoint;
    flight.pace = nullptr;
    flight.overdue = false;
    if (!active_ || pace == nullptr) return;
    has_reads_ |= flight.kind == Flight::Kind::kRead;
    if (tracks_latency_) flight.started = now();
    watch_.add(flight, *pace);
  }
  void attempt_ended(Flight& flight, Verdict verdict);

  // Whether nearly all of the latest attempts have failed, on replicas that are in service.
  bool failing_together() const { return std::popcount(latest_failures_) >= 6; }

  bool wants_probe() const { return next_to_probe_ != nullptr; }
  void send_probe(const CallHead& head, std::string_view request, MethodPace& pace);

  // An ejected replica that can only be tested by a real call, if there is one. Whoever then sends
  // it the call says so.
  Endpoint* due_for_trial() const { return wants_probe() ? find_trial() : nullptr; }
  void begin_trial(Endpoint& endpoint);

 private:
  // Why a replica is being judged.
  enum class Cause : std::uint8_t {
    kPattern,  // Only its record as a whole can count against it.
    kFailure,  // It has failed a read, and gets too few calls to wait for more.
    kStall,    // It has let a call become overdue, and no more evidence may be coming.
  };

  void record_answer(const Flight& flight);
  void record_failure(const Flight& flight);
  void record_overdue(std::span<Flight* const> flights);
  void judge(Endpoint& endpoint, Cause cause);
  void judge_probe(Endpoint& endpoint, bool good);
  bool may_take_out(const Endpoint& endpoint);
  void cut_pauses_short();
  void eject(Endpoint& endpoint);
  void readmit(Endpoint& endpoint);
  void standing_changed(Endpoint& endpoint);
  void list_in_service();
  void plan_probes();
  Endpoint* find_trial() const;
  void plan_review(TimePoint time);
  void review();
  void rescue_calls(Endpoint& endpoint);
  void cancel_probes(Endpoint& endpoint);
  void probe_ended(Probe& probe, Verdict verdict) override;

  Scheduler& loop_;
  const std::optional<BreakerPolicy> policy_;
  const bool tracks_latency_;
  Budget& budget_;
  ServiceMetrics& metrics_;
  OverdueWatch watch_;
  bool active_ = false;
  bool has_reads_ = false;
  std::uint8_t latest_failures_ = 0;  // A bit for each of the latest eight attempts.
  std::vector<Endpoint*> ready_;
  std::vector<Endpoint*> in_service_;
  std::vector<Endpoint*> out_of_service_;  // Ready or not, longest out first.
  std::vector<std::unique_ptr<Probe>> probes_;
  Endpoint* next_to_probe_ = nullptr;
  TimePoint last_read_offered_;
  TimePoint hurried_until_;  // Limits how often pauses are cut short.
  TimePoint review_at_;
  Timer review_timer_{Callback::to<&OutlierDetector::review>(this)};
};

}  // namespace fanout::internal
