#include "fanout/client/internal/replicas/overdue_watch.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

// Added to twice the method's tail, so that a quick method is overdue after 250 ms: longer than
// most pauses for garbage collection, or TCP's resending of one lost packet.
constexpr Ticks kGrace = std::chrono::milliseconds(200) / kTick;

// One step up balances 45 steps down, so the estimate settles where 2% of answers exceed it.
constexpr double kTailStepUp = 1.25;
constexpr double kTailStepDown = 0.995;

constexpr std::uint64_t kManyAttempts = 50;

}  // namespace

OverdueWatch::OverdueWatch(Scheduler& loop, Listener listener)
    : loop_(loop), listener_(std::move(listener)), ticked_at_(loop.now()) {}

void OverdueWatch::activate(MethodPace& pace) {
  active_.push_back(pace);
  if (timer_.armed()) return;
  const TimePoint time = loop_.now();
  ticks_ += (time - ticked_at_) / kTick;
  ticked_at_ = time;
  loop_.set_timer(timer_, time + kTick);
}

void OverdueWatch::learn(const Flight& flight, std::uint64_t replica) const {
  MethodPace& pace = *flight.pace;
  const Ticks took = ticks_ - flight.begun;
  if (flight.number > pace.newest_answered_) {
    pace.newest_answered_ = flight.number;
    pace.newest_took_ = took;
  }
  if (took <= 1 && pace.tail_ == 1 && pace.typical_ == 1) return;  // The common case.

  const double sample = std::max(static_cast<double>(took), 1.0);
  pace.typical_ *= std::sqrt(std::sqrt(sample / pace.typical_));
  if (pace.typical_ < 1.01) pace.typical_ = 1;
  // The tail is slow to come down again, so the backlog of an outage must not raise it.
  if (flight.number <= pace.last_in_outage_) return;
  if (sample <= pace.tail_) {
    pace.tail_ = std::max(pace.tail_ * kTailStepDown, 1.0);
    return;
  }
  // One replica alone cannot raise it far, or one that slows down gradually would set the standard.
  const bool another_replica = std::exchange(pace.tail_raised_by_, replica) != replica;
  if (another_replica || pace.tail_ < 2 * pace.typical_) pace.tail_ *= kTailStepUp;
}

bool OverdueWatch::was_lagging(const Flight& flight) const {
  return flight.pace->newest_answered_ > flight.number &&
         static_cast<double>(ticks_ - flight.begun) > 1.5 * flight.pace->tail_;
}

OverdueWatch::Finding OverdueWatch::examine(const Flight& oldest) const {
  MethodPace& pace = *oldest.pace;
  const double usual =
      std::max({pace.tail_, (2 * pace.typical_) - 1, static_cast<double>(pace.newest_took_)});
  const double patience = kGrace + (2 * usual);
  const auto age = static_cast<double>(ticks_ - oldest.begun);
  if (age < patience) return Finding::kInTime;
  const bool overtaken = pace.newest_answered_ > oldest.number;
  if (overtaken && oldest.number <= pace.last_in_outage_) return Finding::kLeftFromOutage;

  // If half the replicas are well, more than a quarter of the later attempts have ended by now.
  const std::uint64_t later = pace.begun_ - oldest.number;
  const std::uint64_t later_ended = later - (pace.awaited_count_ - 1);
  if (later_ended * 4 >= later) return overtaken ? Finding::kOverdue : Finding::kInTime;
  // A burst looks the same for a moment, so it is an outage only if it lasts.
  if (later > kManyAttempts && age > 2 * patience) pace.last_in_outage_ = pace.begun_;
  return Finding::kInTime;
}

// A tick counts as one however late it is, so a stall of this loop makes no replica look slow.
void OverdueWatch::tick() {
  ++ticks_;
  ticked_at_ = loop_.now();
  found_.clear();
  for (MethodPace* next = active_.front(); next != nullptr;) {
    MethodPace& pace = *std::exchange(next, active_.next(*next));
    while (!pace.awaited_.empty()) {
      Flight& flight = *pace.awaited_.front();
      const Finding finding = examine(flight);
      if (finding == Finding::kInTime) break;
      remove(flight);
      if (finding == Finding::kLeftFromOutage) continue;
      flight.overdue = true;
      found_.push_back(&flight);
    }
    if (pace.awaited_.empty()) pace.unlink();
  }
  if (!active_.empty()) loop_.set_timer(timer_, ticked_at_ + kTick);
  if (!found_.empty()) listener_(found_);
}

}  // namespace fanout::internal
