#include "fanout/web/internal/server/request_queue.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace fanout::web::internal {
namespace {

// A longer target means the same, and its multiples would overflow.
constexpr Duration kLongestTarget = std::chrono::hours(24);

constexpr int kTicksPerTarget = 5;
constexpr Duration kRound = std::chrono::milliseconds(5);

}  // namespace

RequestQueue::RequestQueue(Duration target, std::size_t lanes, std::function<TimePoint()> clock,
                           std::function<Duration()> cpu_clock)
    : target_(std::min(target, kLongestTarget)),
      tick_(target_ / kTicksPerTarget),
      clock_(std::move(clock)),
      cpu_clock_(std::move(cpu_clock)),
      detector_(target_) {
  while (lanes_.size() < lanes) lanes_.emplace_back(tick_);
}

void RequestQueue::push(Entry& entry, std::size_t lane, bool sheddable, TimePoint arrived) {
  entry.lane_ = &lanes_.at(lane);
  entry.lane_->sheddable = sheddable;
  entry.arrived_ = arrived;
  entry.lane_->waiting.push_back(entry);
  if (!entry.lane_->linked()) turns_.push_back(*entry.lane_);
  ++length_;
}

void RequestQueue::remove(Entry& entry) {
  if (entry.linked()) --length_;
  entry.unlink();
}

RequestQueue::Entry& RequestQueue::pop(Lane& lane) {
  --length_;
  return *lane.waiting.pop_front();
}

void RequestQueue::finished(const Entry& entry) {
  entry.lane_->pacer.request_finished(entry.started_);
  shared_pacer_.request_finished(entry.started_);
  if (!backlogged_ && !detector_.overloaded()) return cpu_at_last_finish_.reset();
  // Most of a page's work comes just before its end, so we charge it all since the last one ended.
  const Duration cpu_time = cpu_clock_();
  if (cpu_at_last_finish_) entry.lane_->pacer.add_cost(cpu_time - *cpu_at_last_finish_);
  cpu_at_last_finish_ = cpu_time;
}

TimePoint RequestQueue::run_round() {
  now_ = clock_();
  watch_for_overload();
  advance(shared_pacer_, backlogged_, 1);
  const TimePoint round_end = now_ + kRound;
  TimePoint next_round = kNever;
  fanout::internal::List<Lane> held_back;
  fanout::internal::List<Lane> served;
  while (!turns_.empty() && now_ < round_end) {
    // The lane stays listed during its turn, so that a push from inside does not list it twice.
    Lane& lane = *turns_.front();
    const Entry* first = lane.waiting.front();
    next_round = std::min(next_round, take_turn(lane, round_end));
    lane.unlink();
    lane.backlogged = !lane.waiting.empty();
    if (lane.backlogged) (lane.waiting.front() == first ? held_back : served).push_back(lane);
  }
  if (!turns_.empty()) next_round = now_;
  // Those that got nothing go first next time.
  turns_.splice_back(held_back);
  turns_.splice_back(served);
  backlogged_ = !turns_.empty();
  return next_round;
}

void RequestQueue::advance(StartPacer& pacer, bool was_waiting, std::size_t peers) {
  if (now_ >= pacer.next_tick()) pacer.begin_tick(now_, cpu_clock_(), was_waiting, peers);
}

void RequestQueue::watch_for_overload() {
  TimePoint oldest = now_;
  active_lanes_ = 0;
  for (const Lane* lane = turns_.front(); lane != nullptr; lane = turns_.next(*lane)) {
    ++active_lanes_;
    if (!lane->waiting.empty()) oldest = std::min(oldest, lane->waiting.front()->arrived_);
  }
  detector_.observe(now_, oldest, length_);
  for (Lane* lane = turns_.front(); lane != nullptr; lane = turns_.next(*lane)) shed_expired(*lane);
}

void RequestQueue::shed_expired(Lane& lane) {
  if (!detector_.overloaded() || !lane.sheddable) return;
  // A route that keeps up with its own requests is not the cause, and only waits for its turn.
  const TimePoint cutoff = now_ - (lane.backlogged ? target_ : detector_.long_wait());
  while (!lane.waiting.empty() && lane.waiting.front()->arrived_ < cutoff) pop(lane).shed();
}

// Returns when the lane next wants a turn.
TimePoint RequestQueue::take_turn(Lane& lane, TimePoint round_end) {
  advance(lane.pacer, lane.backlogged, active_lanes_);
  const StartPacer& pacer = detector_.overloaded() ? lane.pacer : shared_pacer_;
  for (; !lane.waiting.empty(); now_ = clock_()) {
    if (now_ >= round_end) return now_;
    const Duration waited = now_ - lane.waiting.front()->arrived_;
    const bool is_behind = waited > tick_ || detector_.overloaded();
    if (is_behind && lane.sheddable && !pacer.has_room()) return pacer.next_tick();

    Entry& entry = pop(lane);
    if (!entry.admit(waited)) continue;
    entry.started_ = now_;
    lane.pacer.request_started();
    shared_pacer_.request_started();
    entry.start();
  }
  return kNever;
}

}  // namespace fanout::web::internal
