#include "fanout/web/internal/server/request_queue.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

namespace fanout::web::internal {
namespace {

using namespace std::chrono_literals;

// A longer target means the same, and its multiples would overflow.
constexpr Duration kLongestTarget = 24h;

constexpr Duration kRound = 5ms;
constexpr Duration kQuantum = 100us;  // Saves choosing a lane for each cheap request.

// In multiples of the target: the wait that makes a standing queue, how long one may stand, and how
// long overload lasts after the last refusal.
constexpr int kStandingWait = 5;
constexpr int kLongestStand = 10;
constexpr int kCalmToRecover = 5;

// Random arrivals make short queues even below capacity, and those are best served in order.
constexpr std::size_t kLongQueue = 32;

// A loop is rightly idle until the first replies come, so the first few idle windows are excused.
constexpr Duration kWindow = 100ms;
constexpr int kExcusedWindows = 3;

// The CPU clock is a system call, so cheap requests are sampled in batches of this work or time.
constexpr Duration kBatchWork = 500us;
constexpr Duration kBatchTime = 10ms;
constexpr Duration kLeastWork = 4us;
constexpr Duration kMostWork = 100ms;  // More is a stall, which says nothing of the next request.
constexpr int kMostSamples = 32;

}  // namespace

RequestQueue::RequestQueue(Duration target, std::size_t lanes, std::function<TimePoint()> clock,
                           std::function<Duration()> cpu_clock)
    : target_(std::min(target, kLongestTarget)),
      clock_(std::move(clock)),
      cpu_clock_(std::move(cpu_clock)),
      lanes_(lanes) {}

void RequestQueue::push(Entry& entry, std::size_t lane, bool sheddable, TimePoint arrived) {
  Lane& chosen = lanes_.at(lane);
  entry.arrived_ = arrived;
  entry.lane_ = &chosen;
  chosen.waiting.push_back(entry);
  ++length_;
  if (chosen.linked()) return;
  chosen.sheddable = sheddable;
  chosen.served = std::max(chosen.served, served_);  // A quiet spell earns no credit.
  active_.push_back(chosen);
}

void RequestQueue::remove(Entry& entry) {
  if (entry.linked()) --length_;
  entry.unlink();
}

// Most of a page's work comes just before its end, so it is charged all since the last sample.
void RequestQueue::finished(const Entry& entry) {
  Lane& lane = *entry.lane_;
  const Duration batch_work = ++lane.unsampled * std::max(lane.mean, kLeastWork);
  if (batch_work < kBatchWork && now_ - lane.sampled_at < kBatchTime) return;
  // One that ends inside start() has left no work for later.
  const Duration work = in_round_ ? Duration() : take_work_done();
  work_in_window_ += work;

  const Duration sample = std::min(work / std::exchange(lane.unsampled, 0), kMostWork);
  lane.sampled_at = now_;
  lane.samples = std::min(lane.samples + 1, kMostSamples);
  lane.mean += (sample - lane.mean) / lane.samples;
  const double ratio = 1.0 * std::max(sample, kLeastWork) / lane.geometric_mean;
  lane.geometric_mean =
      std::chrono::round<Duration>(lane.geometric_mean * std::pow(ratio, 1.0 / lane.samples));
}

// What the loop has done since the last call, apart from starting requests.
Duration RequestQueue::take_work_done() {
  const TimePoint now = clock_();
  const Duration cpu_time = cpu_clock_();
  // A loop that is late for a round has been busy, even if it was blocked or shared its core.
  const Duration late = now - std::max(std::exchange(measured_at_, now), next_round_);
  return std::max({cpu_time - std::exchange(cpu_accounted_, cpu_time), late, Duration()});
}

// If the loop idles while requests are held back, their routes cost less than we think. That is so
// of a hung route or an event stream, whose requests never finish to give a sample.
void RequestQueue::lower_costs_if_idle() {
  if (next_round_ == kNever) idle_windows_ = 0;  // None is held back.
  if (now_ - window_began_ < kWindow) return;
  // This also keeps what the loop does in a lull out of the next sample.
  const Duration work = std::exchange(work_in_window_, {}) + take_work_done();
  const Duration elapsed = now_ - std::exchange(window_began_, now_);
  idle_windows_ = next_round_ != kNever && work < elapsed / 10 * 9 ? idle_windows_ + 1 : 0;
  if (idle_windows_ <= kExcusedWindows) return;
  standing_since_ = kNever;  // The wait is our own doing, and no sign of overload.
  for (Lane* lane = active_.front(); lane != nullptr; lane = active_.next(*lane)) lane->mean /= 2;
}

TimePoint RequestQueue::run_round() {
  now_ = clock_();
  lower_costs_if_idle();
  booked_until_ = std::max(booked_until_, now_ - (target_ / 2));

  in_round_ = true;
  const TimePoint round_end = now_ + kRound;
  Lane* lane = next_lane();
  for (; lane != nullptr && now_ < round_end; lane = next_lane()) {
    if (lane->sheddable) served_ = lane->served;  // The others may go out of turn.
    const Duration share_end = lane->served + kQuantum;
    while (lane->served < share_end && may_start(*lane)) start_one(*lane);
  }
  in_round_ = false;

  shed_if_overloaded();
  next_round_ = active_.empty() ? kNever : std::max(booked_until_, now_ + 1ms);
  if (lane != nullptr) next_round_ = now_;
  return next_round_;
}

// Of the lanes that may start a request, the one that has been served least.
RequestQueue::Lane* RequestQueue::next_lane() {
  Lane* least = nullptr;
  for (Lane* next = active_.front(); next != nullptr;) {
    Lane& lane = *std::exchange(next, active_.next(*next));
    if (lane.waiting.empty()) lane.unlink();
    if (may_start(lane) && (least == nullptr || lane.served < least->served)) least = &lane;
  }
  return least;
}

void RequestQueue::start_one(Lane& lane) {
  // Overload begins just as a burst does. Serving the newest first is right for both: the others
  // are served if it ends, and refused if it does not.
  const bool newest_first = length_ > kLongQueue && has_waited(lane, target_);
  Entry& entry = *(newest_first ? lane.waiting.back() : lane.waiting.front());
  remove(entry);
  const bool is_admitted = entry.admit(now_ - entry.arrived_);
  if (is_admitted) entry.start();

  const Duration took = clock_() - now_;
  now_ += took;
  cpu_accounted_ += took;
  work_in_window_ += took;
  lane.served += took;
  if (!is_admitted) return;
  // Booking a tenth too little keeps the loop busy. The excess lengthens its turns, and a turn
  // longer than half the target loses time that could have been booked.
  if (lane.sheddable) booked_until_ += (took + lane.mean) * 9 / 10;
  // A cheap route's samples sometimes include another's work, which moves this mean far less.
  lane.served += lane.geometric_mean;
}

// This comes after the starts, so that a cheap route has had its turn even if the loop was late.
void RequestQueue::shed_if_overloaded() {
  if (now_ - standing_since_ > kLongestStand * target_) overloaded_until_ = now_;
  bool is_standing = false;
  for (Lane* lane = active_.front(); lane != nullptr; lane = active_.next(*lane)) {
    while (has_waited(*lane, target_) && lane->waiting.front()->arrived_ < overloaded_until_) {
      overloaded_until_ = now_ + (kCalmToRecover * target_);
      Entry& entry = *lane->waiting.front();
      remove(entry);
      entry.shed();
    }
    is_standing = is_standing || has_waited(*lane, kStandingWait * target_);
  }
  standing_since_ = is_standing ? std::min(standing_since_, now_) : kNever;
}

bool RequestQueue::may_start(const Lane& lane) const {
  return !lane.waiting.empty() && (booked_until_ <= now_ || !lane.sheddable);
}

bool RequestQueue::has_waited(const Lane& lane, Duration limit) const {
  return lane.sheddable && !lane.waiting.empty() && now_ - lane.waiting.front()->arrived_ > limit;
}

}  // namespace fanout::web::internal
