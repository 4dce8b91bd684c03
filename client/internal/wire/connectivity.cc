#include "fanout/client/internal/wire/connectivity.h"

#include <utility>

#include "fanout/client/internal/wire/backoff.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

// After a failure, calls wait this long for the next dial, and then fail fast again.
constexpr auto kWaitForRedial = std::chrono::milliseconds(250);

// A connection that ends this soon, unused, counts as a failed dial. Otherwise a server that greets
// and leaves would be dialled in a tight loop.
constexpr auto kShortestLife = std::chrono::milliseconds(100);

}  // namespace

void Connectivity::connect() {
  state_ = ConnectionState::kConnecting;
  if (failures_ > 0) loop_.set_timer(timer_, loop_.now() + kWaitForRedial);
}

void Connectivity::dial_succeeded() {
  --dialing_;
  ++open_;
  opened_at_ = loop_.now();
  last_error_ = {};
  if (state_ != ConnectionState::kReady) timer_.cancel();
  enter(ConnectionState::kReady);
}

void Connectivity::dial_failed(const absl::Status& cause) {
  --dialing_;
  back_off(cause);
}

void Connectivity::connection_ended(const absl::Status& cause, bool used) {
  --open_;
  if (!used && loop_.now() - opened_at_ < kShortestLife) return back_off(cause);
  failures_ = 0;
  timer_.cancel();  // Another connection's pause must not cut short the next dial.
  leave_ready_if_none_open(ConnectionState::kIdle);
}

void Connectivity::back_off(const absl::Status& cause) {
  last_error_ = cause;
  loop_.set_timer(timer_, loop_.now() + reconnect_backoff(++failures_));
  leave_ready_if_none_open(ConnectionState::kFailed);
}

void Connectivity::leave_ready_if_none_open(ConnectionState if_none_dialing) {
  if (open_ == 0) enter(dialing_ > 0 ? ConnectionState::kConnecting : if_none_dialing);
}

// Either the pause is over, or a redial has kept calls waiting for long enough.
void Connectivity::timer_fired() {
  if (state_ == ConnectionState::kReady) return pause_ended_();
  enter(dialing_ > 0 ? ConnectionState::kFailed : ConnectionState::kIdle);
}

void Connectivity::enter(ConnectionState state) {
  if (std::exchange(state_, state) != state) changed_();
}

}  // namespace fanout::internal
