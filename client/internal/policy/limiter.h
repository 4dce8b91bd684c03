#pragma once

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>

#include <cstddef>
#include <cstdint>
#include <utility>

#include "fanout/base/hook.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {

// RESOURCE_EXHAUSTED for a call that finds a queue full.
inline absl::Status queue_full(absl::string_view waiting_for, std::size_t limit) {
  return absl::ResourceExhaustedError(absl::StrCat("the calls that wait for ", waiting_for,
                                                   " have reached max_queued_calls (", limit, ")"));
}

// Bounds the calls in flight. Others wait their turn, in order, in a bounded queue. Unlike a
// Semaphore's waiters they are not coroutines, and they belong to one loop, so there is no lock.
class Limiter {
 public:
  // A call's place. Its callback runs, as a job, when a call that had to wait may go.
  class Ticket : public Hook {
   public:
    using Hook::Hook;
    bool admitted() const { return place_ == Place::kInFlight; }

   private:
    friend class Limiter;
    enum class Place : std::uint8_t { kOutside, kQueued, kInFlight };
    Place place_ = Place::kOutside;
  };

  Limiter(Scheduler& loop, std::size_t max_in_flight, std::size_t max_queued)
      : loop_(loop), max_in_flight_(max_in_flight), max_queued_(max_queued) {}

  // Admits or queues the ticket, or says why not.
  absl::Status enter(Ticket& ticket) {
    if (in_flight_ < max_in_flight_) {
      ++in_flight_;
      ticket.place_ = Ticket::Place::kInFlight;
    } else if (queued_ < max_queued_) {
      ++queued_;
      ticket.place_ = Ticket::Place::kQueued;
      queue_.push_back(ticket);
    } else {
      return queue_full(absl::StrCat("max_calls_in_flight (", max_in_flight_, ")"), max_queued_);
    }
    return {};
  }

  void leave(Ticket& ticket) {
    ticket.unlink();
    const Ticket::Place place = std::exchange(ticket.place_, Ticket::Place::kOutside);
    if (place == Ticket::Place::kQueued) --queued_;
    if (place != Ticket::Place::kInFlight) return;
    // The place goes straight to the next in line, so that no newcomer can take it first.
    if (Ticket* next = queue_.pop_front()) {
      --queued_;
      next->place_ = Ticket::Place::kInFlight;
      (void)loop_.schedule(*next);
    } else {
      --in_flight_;
    }
  }

 private:
  Scheduler& loop_;
  const std::size_t max_in_flight_;
  const std::size_t max_queued_;
  std::size_t in_flight_ = 0;
  std::size_t queued_ = 0;
  List<Ticket> queue_;
};

}  // namespace fanout::internal
