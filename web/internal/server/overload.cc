#include "fanout/web/internal/server/overload.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>

namespace fanout::web::internal {
namespace {

// These two are multiples of the target.
constexpr int kLongestBurst = 15;
constexpr int kCalmToRecover = 5;

// Random arrivals lengthen a queue now and then, even well below capacity, but seldom by this much.
constexpr std::size_t kLeastGrowth = 32;

// The pacer's averages span some fifty ticks, which must be longer than backends take to reply. One
// stall or idle spell counts for a part of that at most.
constexpr double kWeightOfTick = 0.02;
constexpr double kMostTicksInSample = 10;
constexpr double kLeastUtilisation = 0.01;

// Starting a little too many keeps the loop busy. Its turns then lengthen until they lose it
// tokens, and that is where they stay.
constexpr double kHeadroom = 1.1;
constexpr double kMostTicksCredited = 3;
constexpr double kMostTokensSaved = 2;

constexpr int kLeastCostSamples = 8;
constexpr int kMostCostSamples = 64;

}  // namespace

void OverloadDetector::observe(TimePoint now, TimePoint oldest, std::size_t length) {
  if (state_ == State::kOverloaded && now - last_above_target_ > kCalmToRecover * target_ &&
      oldest > last_above_target_) {
    state_ = State::kNormal;
  }
  const Duration wait = now - oldest;
  if (wait <= target_) {
    if (state_ == State::kStanding) state_ = State::kNormal;
    return;
  }
  // If the oldest came after our last look, the queue has been empty since, and this is a new one.
  if (state_ == State::kNormal || (state_ == State::kStanding && oldest > last_above_target_)) {
    state_ = State::kStanding;
    standing_since_ = now;
    shortest_ = std::numeric_limits<std::size_t>::max();
  }
  last_above_target_ = now;
  if (state_ != State::kStanding) return;
  const bool is_lasting = now - standing_since_ > kLongestBurst * target_ && wait > long_wait();
  if (is_growing(now, length) || is_lasting) state_ = State::kOverloaded;
}

bool OverloadDetector::is_growing(TimePoint now, std::size_t length) {
  // At first the rest of a burst may still be coming in from the kernel.
  if (now - standing_since_ < target_) return false;
  shortest_ = std::min(shortest_, length);
  return length - shortest_ > std::max(kLeastGrowth, shortest_ / 4);
}

void StartPacer::begin_tick(TimePoint now, Duration cpu_time, bool was_waiting, std::size_t peers) {
  const std::chrono::duration<double> elapsed = now - tick_began_;
  const double ticks = elapsed / tick_;
  // A loop that comes late to a tick was busy, even if it was blocked or had to share its core.
  const Duration busy =
      std::max(cpu_time - cpu_time_, was_waiting ? now - next_tick() : Duration());
  const double weight = kWeightOfTick * std::min(ticks, kMostTicksInSample);
  const double requests = static_cast<double>(starts_and_ends_) / 2;
  requests_per_tick_ = std::lerp(requests_per_tick_, requests / ticks, weight);
  utilisation_ = std::lerp(utilisation_, std::min(busy / elapsed, 1.0), weight);

  const double capacity = requests_per_tick_ / std::max(utilisation_, kLeastUtilisation);
  // In requests a tick, the loop can always afford one, or as many as take half of its time.
  const double affordable =
      cost_samples_ < kLeastCostSamples ? 1 : std::max(1.0, 0.5 / ticks_per_request_);
  const double rate = std::max(kHeadroom * capacity, affordable / static_cast<double>(peers));
  tokens_ =
      std::clamp(tokens_, 0.0, kMostTokensSaved) + (rate * std::min(ticks, kMostTicksCredited));
  tick_began_ = now;
  cpu_time_ = cpu_time;
  starts_and_ends_ = 0;
}

void StartPacer::request_started() {
  ++starts_and_ends_;
  --tokens_;
}

void StartPacer::request_finished(TimePoint started) {
  ++starts_and_ends_;
  // A request that is over within its tick has left no work for later, and so cost no token.
  if (started >= tick_began_) ++tokens_;
}

void StartPacer::add_cost(Duration cpu_time) {
  cost_samples_ = std::min(cost_samples_ + 1, kMostCostSamples);
  const std::chrono::duration<double> cost =
      std::max<Duration>(cpu_time, std::chrono::microseconds(1));
  ticks_per_request_ = std::lerp(ticks_per_request_, cost / tick_, 1.0 / cost_samples_);
}

}  // namespace fanout::web::internal
