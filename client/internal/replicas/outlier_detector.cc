#include "fanout/client/internal/replicas/outlier_detector.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "fanout/client/internal/replicas/comparison.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

using State = Standing::State;

constexpr int kProbesAtOnce = 2;  // To one replica.

// In a smaller fleet so few replicas can be bad that waiting for a pattern in their failures costs
// little, and retries hide most of that.
constexpr std::size_t kLargeFleet = 8;

// How soon to try again what the budget has held back.
constexpr auto kBudgetPause = std::chrono::milliseconds(100);

constexpr Duration kHurriedPause = std::chrono::milliseconds(100);

bool is_ready(const Endpoint& endpoint) {
  return !endpoint.retired() && endpoint.state() == ConnectionState::kReady;
}

}  // namespace

OutlierDetector::OutlierDetector(Scheduler& loop, const ServiceOptions& options, Budget& budget,
                                 ServiceMetrics& metrics)
    : loop_(loop),
      // Whoever asks for the first address wants no call on a standby while the first is connected.
      policy_(options.balancing == Balancing::kPickFirst ? std::nullopt : options.ejection),
      tracks_latency_(options.balancing == Balancing::kPowerOfTwoChoices),
      budget_(budget),
      metrics_(metrics),
      watch_(loop, [this](std::span<Flight* const> flights) { record_overdue(flights); }) {}

void OutlierDetector::set_replicas(std::span<Endpoint* const> ready, std::size_t total) {
  active_ = total > 1 && (policy_ || tracks_latency_);
  ready_.assign(ready.begin(), ready.end());
  list_in_service();
  plan_probes();
}

void OutlierDetector::forget(Endpoint& endpoint) {
  if (endpoint.standing.in_service()) return;
  endpoint.standing.readmit();
  standing_changed(endpoint);
}

void OutlierDetector::attempt_ended(Flight& flight, Verdict verdict) {
  Endpoint& endpoint = *flight.endpoint;
  endpoint.attempt_ended();
  const bool left_from_outage = OverdueWatch::is_left_from_outage(flight);
  if (flight.pace != nullptr) OverdueWatch::remove(flight);
  if (flight.overdue) --endpoint.overdue_attempts;
  if (!active_) return;
  if (verdict == Verdict::kAnswered) return record_answer(flight);
  if (flight.overdue) return;  // It has been counted.
  // Such calls go on timing out for a whole deadline after their replica has recovered.
  if (left_from_outage && endpoint.last_answer > flight.begun + kTicksPerSecond) return;
  if (verdict == Verdict::kFailed) return record_failure(flight);
  if (verdict != Verdict::kAbandoned || flight.pace == nullptr) return;

  // Callers who always give up early, or hedge, must not hide a frozen replica.
  if (tracks_latency_) endpoint.latency.add_lower_bound(now() - flight.started, now());
  if (!watch_.was_lagging(flight)) return;
  endpoint.record.add_bad(watch_.ticks());
  judge(endpoint, Cause::kPattern);
}

void OutlierDetector::record_answer(const Flight& flight) {
  Endpoint& endpoint = *flight.endpoint;
  const bool in_service = endpoint.standing.in_service();
  if (flight.pace != nullptr) {
    // An outlier's answers must not make its slowness look normal.
    if (in_service) watch_.learn(flight, endpoint.id());
    if (tracks_latency_) {
      const TimePoint time = now();
      endpoint.latency.add_answer(time - flight.started, time, endpoint.record.bad_in_a_row() >= 3);
    }
  }
  endpoint.last_answer = watch_.ticks();
  if (flight.overdue) {
    if (endpoint.overdue_attempts == 0) endpoint.stalled = false;
    return;
  }
  endpoint.record.add_good(watch_.ticks());
  if (in_service) {
    latest_failures_ <<= 1;
  } else if (flight.kind == Flight::Kind::kProbe) {
    judge_probe(endpoint, /*good=*/true);
  } else if (endpoint.standing.state() == State::kTrial) {
    endpoint.record.clear();
    readmit(endpoint);
  }
}

void OutlierDetector::record_failure(const Flight& flight) {
  Endpoint& endpoint = *flight.endpoint;
  if (tracks_latency_ && flight.pace != nullptr) {
    endpoint.latency.add_failure(now() - flight.started, now());
  }
  const bool sparse = endpoint.record.is_sparse(watch_.ticks());
  endpoint.record.add_bad(watch_.ticks());
  if (flight.kind == Flight::Kind::kProbe) return judge_probe(endpoint, /*good=*/false);
  if (!endpoint.standing.in_service()) return;
  latest_failures_ = static_cast<std::uint8_t>((latest_failures_ << 1) | 1);
  const bool worth_probing = flight.kind == Flight::Kind::kRead && sparse &&
                             ready_.size() >= kLargeFleet && !failing_together() &&
                             budget_.has_spare_failovers();
  judge(endpoint, worth_probing ? Cause::kFailure : Cause::kPattern);
}

void OutlierDetector::record_overdue(std::span<Flight* const> flights) {
  // Judging may cancel probes, whose flights are among these, so what it needs is copied first.
  struct Evidence {
    Endpoint& endpoint;
    bool is_probe;
    Cause cause;
  };
  std::vector<Evidence> findings;
  findings.reserve(flights.size());
  const Ticks ticks = watch_.ticks();
  for (const Flight* flight : flights) {
    Endpoint& endpoint = *flight->endpoint;
    const bool silent = endpoint.last_answer <= flight->begun;
    const bool worth_probing = has_reads_ && (silent || endpoint.record.is_sparse(ticks));
    findings.push_back({endpoint, flight->kind == Flight::Kind::kProbe,
                        worth_probing ? Cause::kStall : Cause::kPattern});
    ++endpoint.overdue_attempts;
    endpoint.record.add_bad(ticks);
    if (tracks_latency_) endpoint.latency.add_failure(now() - flight->started, now());
  }
  for (const Evidence& finding : findings) {
    if (finding.is_probe) {
      judge_probe(finding.endpoint, /*good=*/false);
    } else {
      judge(finding.endpoint, finding.cause);
    }
    if (!finding.endpoint.standing.ejected()) continue;
    finding.endpoint.stalled = true;
    plan_review(now());
  }
}

void OutlierDetector::judge(Endpoint& endpoint, Cause cause) {
  if (!policy_ || endpoint.standing.ejected()) return;
  const bool suspect = !endpoint.standing.in_service();
  if (!suspect && in_service_.size() == 1 && in_service_.front() == &endpoint) {
    // The last in service has no peer to be compared with.
    if (endpoint.record.bad_among(16, watch_.ticks()) >= 3) cut_pauses_short();
    return;
  }
  const Comparison comparison(endpoint, in_service_, watch_.ticks());
  if (comparison.is_outlier(policy_->failures)) {
    if (suspect || may_take_out(endpoint)) eject(endpoint);
  } else if (cause != Cause::kPattern && !suspect && comparison.peers_are_clean() &&
             may_take_out(endpoint)) {
    endpoint.standing.suspect(*policy_);
    standing_changed(endpoint);
  }
}

void OutlierDetector::judge_probe(Endpoint& endpoint, bool good) {
  Standing& standing = endpoint.standing;
  if (!standing.takes_probes()) return;
  if (good ? !standing.count_good_probe() : !standing.count_bad_probe()) return;
  if (good) {
    if (standing.ejected()) endpoint.record.clear();
    readmit(endpoint);
  } else if (Comparison(endpoint, in_service_, watch_.ticks()).trouble_is_shared()) {
    readmit(endpoint);
  } else {
    eject(endpoint);
  }
}

// At least half of the ready replicas stay in service.
bool OutlierDetector::may_take_out(const Endpoint& endpoint) {
  const std::size_t leaving = is_ready(endpoint) ? 1 : 0;
  if (2 * in_service_.size() >= ready_.size() + (2 * leaving)) return true;
  cut_pauses_short();
  return false;
}

// For when a replica must stay in service because so many are out, which may well have recovered.
void OutlierDetector::cut_pauses_short() {
  if (now() < hurried_until_) return;
  // Probes cost no page, so with reads to copy they can come sooner than trials may.
  const Duration shortest = has_reads_ ? kHurriedPause : policy_->pause;
  hurried_until_ = after(now(), shortest);
  for (Endpoint* endpoint : out_of_service_) {
    Standing& standing = endpoint->standing;
    if (!standing.takes_probes() && now() - standing.since() >= shortest)
      standing.begin_probation();
  }
  plan_probes();
}

void OutlierDetector::eject(Endpoint& endpoint) {
  if (!endpoint.standing.ejected()) metrics_.count_ejection();
  endpoint.stalled |= endpoint.overdue_attempts > 0;
  endpoint.standing.eject(*policy_);
  standing_changed(endpoint);
  if (endpoint.stalled) plan_review(now());
}

void OutlierDetector::readmit(Endpoint& endpoint) {
  endpoint.stalled = false;
  endpoint.standing.readmit();
  standing_changed(endpoint);
}

void OutlierDetector::standing_changed(Endpoint& endpoint) {
  cancel_probes(endpoint);
  std::erase(out_of_service_, &endpoint);
  if (!endpoint.standing.in_service()) {
    out_of_service_.push_back(&endpoint);
    plan_review(endpoint.standing.until());
  }
  metrics_.ejected.set(std::ranges::count_if(
      out_of_service_, [](const Endpoint* other) { return other->standing.ejected(); }));
  list_in_service();
  plan_probes();
}

void OutlierDetector::list_in_service() {
  in_service_.clear();
  std::ranges::copy_if(ready_, std::back_inserter(in_service_),
                       [](const Endpoint* endpoint) { return endpoint->standing.in_service(); });
}

void OutlierDetector::plan_review(TimePoint time) {
  if (time == kNever || (review_timer_.armed() && review_at_ <= time)) return;
  review_at_ = time;
  loop_.set_timer(review_timer_, time);
}

// Does what is due for the replicas that are out. Rescuing runs the calls' own code, which is why
// it is done here and not in the middle of another attempt's end.
void OutlierDetector::review() {
  const TimePoint time = now();
  for (Endpoint* endpoint : std::vector(out_of_service_)) {
    Standing& standing = endpoint->standing;
    if (standing.until() <= time) {
      standing.ejected() ? standing.begin_probation() : readmit(*endpoint);
    }
    if (endpoint->stalled) rescue_calls(*endpoint);
    plan_review(standing.until());
  }
  plan_probes();
}

void OutlierDetector::rescue_calls(Endpoint& endpoint) {
  List<Hook> stuck;
  stuck.splice_back(endpoint.rescuable_attempts);
  while (!stuck.empty() && !in_service_.empty() && budget_.take_failover()) {
    stuck.pop_front()->run();
  }
  if (stuck.empty()) return;
  endpoint.rescuable_attempts.splice_back(stuck);
  plan_review(now() + kBudgetPause);
}

// Suspects go first, since calls may be stuck on them until they are ejected.
void OutlierDetector::plan_probes() {
  next_to_probe_ = nullptr;
  for (Endpoint* endpoint : out_of_service_) {
    const Standing& standing = endpoint->standing;
    if (!standing.takes_probes() || endpoint->probes >= kProbesAtOnce || !is_ready(*endpoint)) {
      continue;
    }
    if (next_to_probe_ == nullptr || !standing.ejected()) next_to_probe_ = endpoint;
    if (!standing.ejected()) return;
  }
}

void OutlierDetector::send_probe(const CallHead& head, std::string_view request, MethodPace& pace) {
  Endpoint& endpoint = *next_to_probe_;
  last_read_offered_ = now();
  if (!is_ready(endpoint)) return plan_probes();
  if (endpoint.standing.ejected() && !budget_.has_spare_failovers()) return;
  if (!budget_.take_failover()) return;
  auto probe = std::make_unique<Probe>(static_cast<Probe::Owner&>(*this), head, request);
  if (!probe->start(loop_, endpoint)) return;
  attempt_began(probe->flight(), endpoint, &pace);
  ++endpoint.probes;
  probes_.push_back(std::move(probe));
  plan_probes();
}

void OutlierDetector::probe_ended(Probe& probe, Verdict verdict) {
  const auto place = std::ranges::find(probes_, &probe, &std::unique_ptr<Probe>::get);
  const std::unique_ptr<Probe> ended = std::move(*place);
  probes_.erase(place);
  --ended->flight().endpoint->probes;
  attempt_ended(ended->flight(), verdict);
  plan_probes();
}

void OutlierDetector::cancel_probes(Endpoint& endpoint) {
  if (std::exchange(endpoint.probes, 0) == 0) return;
  std::erase_if(probes_, [&](const std::unique_ptr<Probe>& probe) {
    if (probe->flight().endpoint != &endpoint) return false;
    probe->cancel();
    attempt_ended(probe->flight(), Verdict::kNone);
    return true;
  });
}

// A real call that goes wrong costs a page, so it is the last resort: for a service that makes no
// reads, or has made none for long. One that would hang costs most, so a replica that stalled must
// wait longest, and until none of its calls is stuck.
Endpoint* OutlierDetector::find_trial() const {
  Endpoint& endpoint = *next_to_probe_;
  const Standing& standing = endpoint.standing;
  if (!standing.ejected() || endpoint.overdue_attempts > 0) return nullptr;
  if (!has_reads_ && !endpoint.stalled) return &endpoint;
  return now() - std::max(standing.since(), last_read_offered_) >= policy_->max_pause ? &endpoint
                                                                                      : nullptr;
}

void OutlierDetector::begin_trial(Endpoint& endpoint) {
  endpoint.standing.begin_trial(*policy_);
  standing_changed(endpoint);
}

}  // namespace fanout::internal
