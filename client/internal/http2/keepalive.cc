#include "fanout/client/internal/http2/keepalive.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

using std::chrono::seconds;

// Common NATs and load balancers forget a flow after 240 to 350 s. TCP's own keepalive prevents
// that, but does not reach past a relay.
constexpr seconds kLongSilence{200};

// gRPC's servers forgive two pings that come sooner than they allow, and count afresh whenever they
// send a reply. In place of a third, the connection is replaced.
constexpr std::size_t kMostEarlyPings = 2;

// How long calls must have gone unanswered, by the number of early pings so far. It grows because
// an answered ping shows that the handlers hang, which another connection will not cure.
constexpr std::array<seconds, kMostEarlyPings + 1> kSuspiciousSilence = {seconds(1), seconds(10),
                                                                         seconds(30)};

// A ping that takes this much longer than connecting did is overdue.
constexpr seconds kPingGrace{1};

}  // namespace

Keepalive::Keepalive(Scheduler& loop, const Duration& interval, Duration timeout, Owner& owner)
    : loop_(loop), interval_(interval), timeout_(timeout), owner_(owner), dialed_at_(loop.now()) {}

void Keepalive::bytes_received() {
  if (std::exchange(last_read_, loop_.now()) == kNever) round_trip_ = last_read_ - dialed_at_;
  unanswered_since_ = kNever;
  calls_given_up_ = 0;
  if (state_ == State::kTrusted || state_ == State::kStopped) return;
  state_ = State::kTrusted;
  watch_for_silence();
  owner_.release_calls();
}

bool Keepalive::admits_calls(TimePoint time) {
  if (state_ == State::kTrusted && time - last_read_ >= kLongSilence) doubt();
  return state_ == State::kTrusted || state_ == State::kPinged;
}

void Keepalive::call_given_up() {
  if (state_ != State::kTrusted || unanswered_since_ == kNever || ++calls_given_up_ < 2) return;
  if (loop_.now() - unanswered_since_ >= kSuspiciousSilence.at(early_pings_)) doubt();
}

void Keepalive::stop() {
  state_ = State::kStopped;
  timer_.cancel();
}

// The silence may be the loop's own, if it has not been running. A timer fires only after the
// sockets have been read.
void Keepalive::doubt() {
  state_ = State::kDoubted;
  loop_.set_timer(timer_, loop_.now() + Duration(1));
}

// Reading does not move the timer, which would cost every reply. It is moved when it fires.
void Keepalive::watch_for_silence() { loop_.set_timer(timer_, after(last_read_, interval_)); }

void Keepalive::timer_fired() {
  switch (state_) {
    case State::kTrusted:
      if (!owner_.has_streams()) return;  // Servers object to regular pings without calls.
      return loop_.now() - last_read_ >= interval_ ? ping(State::kPinged) : watch_for_silence();
    case State::kDoubted:
      return ping_early();
    case State::kPingedEarly:
    case State::kPinged:
      state_ = State::kOverdue;
      loop_.set_timer(timer_, after(pinged_at_, timeout_));
      return owner_.stop_using("the answer to a ping is overdue");
    case State::kOverdue:
      return owner_.found_dead(
          absl::StrCat("no answer to a ping within keepalive_timeout (", to_string(timeout_), ")"));
    case State::kStopped:
      return;
  }
}

void Keepalive::ping_early() {
  if (early_pings_ < kMostEarlyPings) {
    ++early_pings_;
    return ping(State::kPingedEarly);
  }
  state_ = State::kTrusted;
  watch_for_silence();
  owner_.stop_using("it has given no reply for too long");
}

void Keepalive::ping(State state) {
  state_ = state;
  pinged_at_ = loop_.now();
  loop_.set_timer(timer_, pinged_at_ + std::min<Duration>(kPingGrace + round_trip_, timeout_));
  owner_.send_ping();
}

}  // namespace fanout::internal
