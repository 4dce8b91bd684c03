#include "fanout/client/internal/replicas/overdue_watch.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "fanout/client/internal/replicas/endpoint.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

// So that however busy a method is, its ring of answers reaches back 1.6 s.
constexpr int kAnswersPerTick = 2;

// At least one tick. A replica's own answers are left out, or one that slows down gradually would
// set its own standard; but not if they are nearly all that is known.
Ticks p98_elsewhere(const Flight& flight) {
  const MethodRecord& method = *flight.method;
  const auto known =
      std::span(method.answers).first(std::min(method.answer_count, method.answers.size()));
  const auto own = static_cast<std::uint32_t>(flight.endpoint->id());
  const bool keep_own =
      4 * std::ranges::count(known, own, &MethodRecord::Answer::replica) > 3 * std::ssize(known);
  absl::InlinedVector<std::uint32_t, std::tuple_size_v<decltype(method.answers)> + 1> times = {1};
  for (const MethodRecord::Answer& answer : known) {
    if (keep_own || answer.replica != own) times.push_back(std::max(answer.ticks, 1U));
  }
  auto* const p98 = times.begin() + (times.size() / 50);
  std::ranges::nth_element(times, p98, std::greater());
  return *p98;
}

// Whether 12 of the 16 attempts that followed it are unanswered too. Those that a key has sent to
// the same replica do not count.
bool has_company(const Flight& oldest) {
  const List<Flight>& awaited = oldest.method->awaited;
  int waiting = 0;
  for (const Flight* later = awaited.next(oldest);
       later != nullptr && later->number <= oldest.number + 16; later = awaited.next(*later)) {
    if (later->key == nullptr || later->endpoint != oldest.endpoint) ++waiting;
  }
  return waiting >= 12;
}

// Whether the method was answered up to this attempt, and no other replica has been asked since.
// Then nothing but a copy of it can tell a stuck replica from a stuck service.
bool is_alone(const Flight& oldest) {
  const MethodRecord& method = *oldest.method;
  if (oldest.number != method.newest_answered + 1) return false;
  for (const Flight* later = &oldest; later != nullptr; later = method.awaited.next(*later)) {
    if (later->endpoint != oldest.endpoint) return false;
  }
  return true;
}

}  // namespace

void OverdueWatch::activate(MethodRecord& method) {
  active_.push_back(method);
  if (!timer_.armed()) loop_.set_timer(timer_, loop_.now() + kTick);
}

void OverdueWatch::learn(const Flight& flight) const {
  MethodRecord& method = *flight.method;
  method.newest_answered = std::max(method.newest_answered, flight.number);
  if (method.answers_this_tick++ >= kAnswersPerTick) return;
  // If it has beaten its own copy, the request is slow, and would be on any replica.
  method.answers[method.answer_count++ % method.answers.size()] = {
      flight.copied ? 0 : static_cast<std::uint32_t>(flight.endpoint->id()),
      static_cast<std::uint32_t>(ticks_ - flight.begun)};
}

bool OverdueWatch::had_time(const Flight& flight) const {
  const Ticks age = ticks_ - flight.begun;
  return overtaken(flight) ||
         (age > 1 && flight.method->answer_count > 0 && age > p98_elsewhere(flight));
}

void OverdueWatch::examine(MethodRecord& method) {
  while (Flight* oldest = method.awaited.front()) {
    const Ticks age = ticks_ - oldest->begun;
    if (age <= kGrace || method.answer_count == 0) return;
    const Ticks patience = (2 * p98_elsewhere(*oldest)) + kGrace;
    if (age < patience) return;
    const bool overdue = (overtaken(*oldest) && !has_company(*oldest)) || is_alone(*oldest);
    // The attempts that began later get as long again to overtake it.
    if (!overdue && age < 2 * patience) return;
    oldest->unlink();
    oldest->late = true;
    oldest->excused = !overdue;
    listener_.found_late(*oldest);
  }
}

// A tick counts as one however late it is, so a stall of this loop makes no replica look slow.
void OverdueWatch::tick() {
  ++ticks_;
  for (MethodRecord* next = active_.front(); next != nullptr;) {
    MethodRecord& method = *std::exchange(next, active_.next(*next));
    method.answers_this_tick = 0;
    examine(method);
    if (method.awaited.empty() && method.late_count == 0) method.unlink();
  }
  if (!active_.empty()) loop_.set_timer(timer_, loop_.now() + kTick);
  listener_.tick_ended();
}

}  // namespace fanout::internal
