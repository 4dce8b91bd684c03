#include "fanout/client/internal/replicas/method_record.h"

#include <algorithm>
#include <functional>
#include <span>

#include "fanout/client/internal/replicas/endpoint.h"

namespace fanout::internal {

void MethodRecord::learn_from_answer(const Flight& flight, Ticks now) {
  constexpr int kSamplesPerTick = 4;  // However busy the method is, they reach back 0.8 s.
  newest_answered_ = std::max(newest_answered_, flight.number);
  if (std::exchange(sampled_at_, now) != now) samples_this_tick_ = 0;
  if (++samples_this_tick_ > kSamplesPerTick) return;
  // If it has beaten its own copy, the request is slow, and would be on any replica.
  samples_[sample_count_++ % samples_.size()] = {
      flight.copied ? 0 : static_cast<std::uint32_t>(flight.endpoint->id()),
      static_cast<std::uint32_t>(now - flight.begun)};
}

// A replica's own answers are left out, or one that slows down gradually would set its own
// standard; but not if they are nearly all that is known.
Ticks MethodRecord::p98_elsewhere(const Flight& flight) const {
  const auto known = std::span(samples_).first(std::min(sample_count_, samples_.size()));
  const auto own = static_cast<std::uint32_t>(flight.endpoint->id());
  const bool keep_own =
      4 * std::ranges::count(known, own, &Sample::replica) > 3 * std::ssize(known);
  std::vector<Ticks> times;
  times.reserve(known.size());
  for (const Sample& sample : known) {
    if (keep_own || sample.replica != own) times.push_back(sample.ticks);
  }
  const auto p98 = times.begin() + (std::ssize(times) / 50);
  std::ranges::nth_element(times, p98, std::greater());
  return std::max<Ticks>(*p98, 1);
}

bool MethodRecord::had_time(const Flight& flight, Ticks now) const {
  const Ticks age = now - flight.begun;
  return overtaken(flight) || (age > 1 && sample_count_ > 0 && age > p98_elsewhere(flight));
}

Flight* MethodRecord::take_late(Ticks now) {
  Flight* oldest = awaited_.front();
  if (oldest == nullptr || now - oldest->begun <= kGrace || sample_count_ == 0) return nullptr;
  const Ticks patience = (2 * p98_elsewhere(*oldest)) + kGrace;
  const bool overdue = is_overdue(*oldest);
  // The attempts that began later get as long again to show that the method works.
  if (now - oldest->begun < (overdue ? patience : 2 * patience)) return nullptr;
  oldest->late = true;
  oldest->excused = !overdue;
  return awaited_.pop_front();
}

// Whether the trouble is its replica's, to judge by the attempts that followed it.
bool MethodRecord::is_overdue(const Flight& oldest) const {
  int waiting = 0;
  bool any_elsewhere = false;
  for (const Flight* later = awaited_.next(oldest);
       later != nullptr && later->number <= oldest.number + 16; later = awaited_.next(*later)) {
    const bool elsewhere = later->endpoint != oldest.endpoint;
    any_elsewhere |= elsewhere;
    if (elsewhere || later->key == nullptr) ++waiting;  // A busy key is no sign of an outage.
  }
  if (overtaken(oldest)) {
    const bool answers_go_on = newest_answered_ - oldest.number >= newest_ - newest_answered_;
    return answers_go_on && waiting < 12;
  }
  // If no other replica has been asked, only a copy can tell a stuck replica from a stuck service.
  return oldest.number == newest_answered_ + 1 && !any_elsewhere;
}

}  // namespace fanout::internal
