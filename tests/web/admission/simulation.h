#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <random>
#include <vector>

#include "fanout/loop/clock.h"
#include "fanout/web/internal/server/request_queue.h"

namespace fanout::test {

// What a page costs its loop: before it calls its backends, and after they have replied.
struct PageCost {
  Duration before{};
  Duration backend{};
  Duration after{};
  Duration between{};  // If not zero, the page does this work halfway through its wait.
};

struct Traffic {
  PageCost cost{};
  double per_second = 0;
  Duration from{};
  Duration until{};
  std::size_t route = 0;
  bool varies = false;  // Each page's costs and wait are exponentially distributed around `cost`.
};

struct Tally {
  int served = 0;
  int refused = 0;
  Duration p99{};
  Duration work{};  // Done on pages of any age that ended in the period.
};

// A server's RequestQueue with default options, on a model of a loop whose clock moves only by what
// pages cost. So minutes of overload take no time, and give the same result on any machine.
class LoopSimulation {
 public:
  static constexpr std::size_t kExemptRoute = 200;  // It is not sheddable, and is the last.

  // `share_of_core` is the part of the loop's working time that its CPU clock shows.
  explicit LoopSimulation(unsigned seed = 1, double share_of_core = 1)
      : random_(seed), share_of_core_(share_of_core) {}

  // Arrivals are at random.
  void offer(const Traffic& traffic) {
    const Duration gap = scaled(std::chrono::seconds(1), 1 / traffic.per_second);
    for (Duration at = traffic.from + around(gap); at < traffic.until; at += around(gap)) {
      const PageCost& mean = traffic.cost;
      add(at,
          traffic.varies ? PageCost{around(mean.before), around(mean.backend), around(mean.after),
                                    around(mean.between)}
                         : mean,
          traffic.route);
    }
  }

  void add(Duration at, const PageCost& cost, std::size_t route = 0) {
    arrivals_.push_back(&visits_.emplace_back(*this, kStart + at, cost, route));
  }

  // Work that no request asked for, such as a background coroutine's.
  void add_chore(Duration at, Duration work) { chores_.emplace(kStart + at, work); }

  void run() {
    std::ranges::sort(arrivals_, {}, &Visit::arrived);
    TimePoint round_due = kNever;
    for (TimePoint next = kStart; next != kNever;) {
      idle_ += std::max(next - now_, Duration::zero());
      now_ = std::max(now_, next);
      const TimePoint polled = now_;
      for (; !arrivals_.empty() && arrivals_.front()->arrived <= polled; arrivals_.pop_front()) {
        now_ += kCostToRead;
        round_due = now_;
        Visit& visit = *arrivals_.front();
        queue_.push(visit, visit.route, visit.route != kExemptRoute, visit.arrived);
      }
      while (!replies_.empty() && replies_.begin()->first <= polled) {
        replies_.extract(replies_.begin()).mapped()->resume();
        if (round_due != kNever) round_due = now_;  // As a server does.
      }
      while (!chores_.empty() && chores_.begin()->first <= polled) {
        now_ += chores_.extract(chores_.begin()).mapped();
      }
      if (round_due <= now_) round_due = queue_.run_round();
      next = round_due;
      if (!chores_.empty()) next = std::min(next, chores_.begin()->first);
      if (!arrivals_.empty()) next = std::min(next, arrivals_.front()->arrived);
      if (!replies_.empty()) next = std::min(next, replies_.begin()->first);
    }
  }

  // Of the requests that arrived in that period, for one route or all.
  Tally tally(Duration from = {}, Duration until = std::chrono::hours(1),
              std::optional<std::size_t> route = {}) const {
    const auto is_in_period = [&](TimePoint at) {
      return at >= kStart + from && at < kStart + until;
    };
    std::vector<Duration> latencies;
    Tally tally;
    for (const Visit& visit : visits_) {
      if (route && visit.route != *route) continue;
      if (visit.ended && is_in_period(*visit.ended)) tally.work += visit.work;
      if (!is_in_period(visit.arrived)) continue;
      if (visit.ended) latencies.push_back(*visit.ended - visit.arrived);
      ++(visit.ended ? tally.served : tally.refused);
    }
    std::ranges::sort(latencies);
    if (!latencies.empty()) tally.p99 = latencies[latencies.size() * 99 / 100];
    return tally;
  }

 private:
  static constexpr TimePoint kStart{std::chrono::hours(1000)};
  static constexpr Duration kCostToRead = std::chrono::microseconds(20);

  struct Visit final : web::internal::RequestQueue::Entry {
    Visit(LoopSimulation& owner, TimePoint at, const PageCost& price, std::size_t lane)
        : loop(owner), arrived(at), cost(price), route(lane) {}

    bool admit(Duration /*waited*/) override { return true; }
    void shed() override {}
    void start() override {
      spend(cost.before);
      if (cost.backend == Duration::zero()) return resume();
      if (cost.between > Duration::zero()) cost.backend /= 2;
      call();
    }
    void resume() {
      if (cost.between > Duration::zero()) {
        spend(cost.between);
        cost.between = {};
        return call();
      }
      spend(cost.after);
      ended = loop.now_;
      loop.queue_.finished(*this);
    }
    void call() { loop.replies_.emplace(loop.now_ + cost.backend, this); }
    void spend(Duration time) {
      loop.now_ += time;
      work += time;
    }

    LoopSimulation& loop;
    TimePoint arrived;
    PageCost cost;
    std::size_t route;
    Duration work{};
    std::optional<TimePoint> ended;
  };

  static Duration scaled(Duration time, double factor) {
    return std::chrono::duration_cast<Duration>(time * factor);
  }
  Duration around(Duration mean) {
    return scaled(mean, std::exponential_distribution<double>()(random_));
  }

  std::mt19937 random_;
  const double share_of_core_;
  TimePoint now_ = kStart;
  Duration idle_{};
  std::deque<Visit> visits_;
  std::deque<Visit*> arrivals_;
  std::multimap<TimePoint, Visit*> replies_;
  std::multimap<TimePoint, Duration> chores_;
  web::internal::RequestQueue queue_{
      std::chrono::milliseconds(100), kExemptRoute + 1, [this] { return now_; },
      [this] { return scaled(now_ - kStart - idle_, share_of_core_); }};
};

}  // namespace fanout::test
