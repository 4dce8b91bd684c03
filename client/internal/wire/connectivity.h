#pragma once

#include <absl/status/status.h>

#include <cstddef>

#include "fanout/base/hook.h"
#include "fanout/client/connection_state.h"
#include "fanout/loop/internal/scheduler/timer.h"

namespace fanout::internal {

class Scheduler;

// The state of a transport that dials its own connections, and the pause between failed dials.
//
//   kIdle --connect()--> kConnecting --a dial succeeds--> kReady --the last one ends--> kIdle
//                        kConnecting --every dial fails-> kFailed --the pause ends----> kIdle
class Connectivity {
 public:
  // `changed` runs after each change of state, other than by connect(). `pause_ended` runs when a
  // transport that stayed ready through a failed dial may dial again.
  Connectivity(Scheduler& loop, Callback changed, Callback pause_ended)
      : loop_(loop), changed_(changed), pause_ended_(pause_ended) {}

  ConnectionState state() const { return state_; }
  const absl::Status& last_error() const { return last_error_; }

  // Connections that are being dialled, and those that take new calls.
  std::size_t dialing() const { return dialing_; }
  std::size_t open() const { return open_; }

  // While ready: whether a further connection has to wait, because the last dial failed.
  bool pausing() const { return timer_.armed(); }

  // Only when idle. The transport then dials.
  void connect();

  void dial_started() { ++dialing_; }
  void dial_succeeded();
  void dial_failed(const absl::Status& cause);

  // An open connection takes no more calls. `used` is whether it ever took one.
  void connection_ended(const absl::Status& cause, bool used);

 private:
  void back_off(const absl::Status& cause);
  void leave_ready_if_none_open(ConnectionState if_none_dialing);
  void timer_fired();
  void enter(ConnectionState state);

  Scheduler& loop_;
  const Callback changed_;
  const Callback pause_ended_;
  ConnectionState state_ = ConnectionState::kIdle;
  absl::Status last_error_;
  std::size_t dialing_ = 0;
  std::size_t open_ = 0;
  int failures_ = 0;     // In a row.
  TimePoint opened_at_;  // Of the latest connection.
  Timer timer_{Callback::to<&Connectivity::timer_fired>(this)};
};

}  // namespace fanout::internal
