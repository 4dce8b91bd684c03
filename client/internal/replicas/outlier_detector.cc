#include "fanout/client/internal/replicas/outlier_detector.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

bool replica_was_silent(const Flight& flight) {
  return flight.endpoint->last_answer <= flight.answers_before;
}

}  // namespace

OutlierDetector::OutlierDetector(Scheduler& loop, const ServiceOptions& options,
                                 ServiceMetrics& metrics)
    : loop_(loop),
      // Whoever asks for the first address wants no call on a standby while the first is connected.
      policy_(options.balancing == Balancing::kPickFirst ? std::nullopt : options.ejection),
      tracks_latency_(options.balancing == Balancing::kPowerOfTwoChoices),
      metrics_(metrics) {}

void OutlierDetector::set_replicas(std::span<Endpoint* const> ready, std::size_t total) {
  active_ = total > 1 && (policy_ || tracks_latency_);
  ready_.assign(ready.begin(), ready.end());
  list_in_service();
}

void OutlierDetector::attempt_ended(Flight& flight, Verdict verdict) {
  Endpoint& endpoint = *flight.endpoint;
  endpoint.attempt_ended();
  if (flight.method == nullptr) return;
  flight.unlink();
  flight.rescue.unlink();
  if (flight.late) {
    --endpoint.late_attempts;
    --flight.method->late_count;
  }
  if (verdict == Verdict::kAnswered) {
    record_answer(flight);
  } else if (flight.late) {
    // It has been counted. But its key is no excuse if another replica has served that same key.
    const bool frozen = verdict == Verdict::kOutrun && replica_was_silent(flight);
    if (frozen && flight.key != nullptr) charge(endpoint, std::nullopt);
  } else if (verdict == Verdict::kFailed) {
    accuse(flight, /*proven=*/false);
  } else if (verdict != Verdict::kNone && flight.number > 0) {
    // Callers who always give up early, or hedge, must not hide a frozen replica.
    if (replica_was_silent(flight) && flight.method->had_time(flight, ticks_)) {
      accuse(flight, flight.method->overtaken(flight));
    }
  }
  if (!charged_.empty()) judge_charged();
}

void OutlierDetector::record_answer(const Flight& flight) {
  Endpoint& endpoint = *flight.endpoint;
  Standing& standing = endpoint.standing;
  endpoint.last_answer = ++answers_;
  endpoint.last_answer_at = ticks_;
  endpoint.trouble = trouble_in_service_ = 0;
  if (!flight.method->pending.empty()) settle_pending(*flight.method, endpoint);
  // An outlier's answers must not make its slowness look normal.
  if (flight.number > 0 && (!standing.ejected() || in_service_.empty())) {
    flight.method->learn_from_answer(flight, ticks_);
  }
  if (flight.late) return;
  endpoint.record.add_good();
  if (tracks_latency_ && flight.number > 0) {
    endpoint.latency.add_answer(flight.started, flight.method->mean_log_latency);
  }
  if (!standing.on_trial()) return;
  standing.pass_trial();
  if (standing.ejected()) return;
  endpoint.record = {};
  endpoint.latency = {};
  list_in_service();
}

void OutlierDetector::start_ticking(MethodRecord& method) {
  watched_.push_back(method);
  if (!timer_.armed()) loop_.set_timer(timer_, loop_.now() + kTick);
}

// A tick counts as one however late it is, so a stall of this loop makes no replica look slow.
void OutlierDetector::tick() {
  ++ticks_;
  for (MethodRecord* next = watched_.front(); next != nullptr;) {
    MethodRecord& method = *std::exchange(next, watched_.next(*next));
    while (Flight* late = method.take_late(ticks_)) found_late(*late);
    if (method.idle()) method.unlink();
  }
  if (!watched_.empty()) loop_.set_timer(timer_, loop_.now() + kTick);
  judge_charged();
}

void OutlierDetector::found_late(Flight& flight) {
  Endpoint& endpoint = *flight.endpoint;
  ++endpoint.late_attempts;
  ++flight.method->late_count;
  flight.excused ? note_trouble(endpoint) : accuse(flight, flight.method->overtaken(flight));
  if (flight.rescuable) endpoint.stuck.push_back(flight.rescue);
  if (endpoint.standing.ejected()) return rescue_stuck(endpoint);
  // A key stays with its replica for as long as that is answering.
  const bool stays = flight.key != nullptr && ticks_ - endpoint.last_answer_at < kGrace;
  if (flight.excused || stays || !flight.rescuable || in_service_.size() < 2) return;
  flight.rescue.unlink();
  (void)loop_.schedule(flight.rescue);
}

// The last replica in service has no peer, so nothing can be proved against it until one is back.
void OutlierDetector::note_trouble(Endpoint& endpoint) {
  ++endpoint.trouble;
  if (!endpoint.standing.ejected()) ++trouble_in_service_;
  const bool last = in_service_.size() == 1 && in_service_.front() == &endpoint;
  if (policy_ && last && endpoint.trouble >= policy_->failures) hurry_ejected();
}

// A bad attempt is `proven` if its method is already known to have worked in the meantime.
void OutlierDetector::accuse(const Flight& flight, bool proven) {
  note_trouble(*flight.endpoint);
  std::optional<std::uint64_t> key;
  if (flight.key != nullptr) key = stable_hash(*flight.key);
  if (proven) return charge(*flight.endpoint, key);
  // That is room enough to fill one record, or to name every replica.
  auto& pending = flight.method->pending;
  if (pending.size() < TrackRecord::kLength + ready_.size()) {
    pending.emplace_back(flight.endpoint->id(), key);
  }
}

// `witness` has answered the method, so the others' bad attempts count, unless most had them.
void OutlierDetector::settle_pending(MethodRecord& method, const Endpoint& witness) {
  std::set<std::uint64_t> accused;
  for (const auto& pending : method.pending) accused.insert(pending.first);
  if (2 * accused.size() > ready_.size()) return method.pending.clear();
  for (const auto& [replica, key] : method.pending) {
    const auto found = std::ranges::find(ready_, replica, &Endpoint::id);
    if (found != ready_.end() && *found != &witness) charge(**found, key);
  }
  std::erase_if(method.pending, [&](const auto& pending) { return pending.first != witness.id(); });
}

void OutlierDetector::charge(Endpoint& endpoint, std::optional<std::uint64_t> key) {
  if (!endpoint.record.add_bad(key)) return;
  if (tracks_latency_) endpoint.latency.add_failure();
  if (policy_ && std::ranges::count(charged_, &endpoint) == 0) charged_.push_back(&endpoint);
}

void OutlierDetector::judge_charged() {
  for (Endpoint* endpoint : charged_) {
    Standing& standing = endpoint->standing;
    if (standing.ejected() ? !standing.on_trial() : !is_outlier(*endpoint)) continue;
    if (!standing.ejected()) {
      if (2 * (in_service_.size() - 1) < ready_.size()) {
        hurry_ejected();  // Half are out already, and may well have recovered.
        continue;
      }
      metrics_.count_ejection();
    }
    standing.eject(policy_.value(), makes_reads_);
    list_in_service();
    if (endpoint->late_attempts > 0) rescue_stuck(*endpoint);
  }
  charged_.clear();
}

// The peers' median is used, since a minority of bad ones cannot shift it as they would a mean.
bool OutlierDetector::is_outlier(const Endpoint& endpoint) const {
  const int margin =
      endpoint.record.excess() - std::min(policy_.value().failures, TrackRecord::kLength);
  if (margin < 0) return false;
  std::vector<int> peers;
  for (const Endpoint* peer : in_service_) {
    if (peer != &endpoint) peers.push_back(peer->record.bad());
  }
  if (peers.empty()) return false;
  const auto median = peers.begin() + ((std::ssize(peers) - 1) / 2);
  std::ranges::nth_element(peers, median);
  return margin >= 3 * *median;
}

void OutlierDetector::hurry_ejected() {
  for (Endpoint* endpoint : ready_) {
    if (endpoint->standing.ejected()) endpoint->standing.hurry(policy_.value());
  }
}

// As jobs, since a rescue runs the call's own code, which may end other attempts.
void OutlierDetector::rescue_stuck(Endpoint& endpoint) {
  if (in_service_.empty()) return;
  while (Hook* rescue = endpoint.stuck.pop_front()) (void)loop_.schedule(*rescue);
}

void OutlierDetector::list_in_service() {
  in_service_.clear();
  std::ranges::copy_if(ready_, std::back_inserter(in_service_),
                       [](const Endpoint* endpoint) { return !endpoint->standing.ejected(); });
  metrics_.ejected.set(ready_.size() - in_service_.size());
}

}  // namespace fanout::internal
