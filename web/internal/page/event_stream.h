#pragma once

#include <chrono>
#include <stop_token>
#include <string_view>

#include "fanout/base/hook.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/scheduler/timer.h"
#include "fanout/web/draining.h"

namespace fanout::web::internal {

// Tells the response of an event stream, which has no end of its own, when it has been quiet for
// too long and when the server shuts down.
class EventStream {
  using Callback = fanout::internal::Callback;

 public:
  // A comment, which raises no event in the browser.
  static constexpr std::string_view kHeartbeat = ":\n\n";

  // `on_shutdown` may run at once.
  EventStream(fanout::internal::Scheduler& scheduler, Callback on_silence, Callback on_shutdown)
      : scheduler_(scheduler), silence_(on_silence), shutdown_(shutdown_token(), on_shutdown) {}

  void note_sent(std::string_view bytes) {
    silence_.cancel();
    // A heartbeat may stand only between events, and Page::body can write half of one.
    if (bytes.empty() || bytes.ends_with("\n\n") || bytes.ends_with("\r\n\r\n")) {
      scheduler_.set_timer(silence_, fanout::internal::after(scheduler_.now(), kLongestSilence));
    }
  }

 private:
  // Proxies cut a quiet response, some after 30 s and nginx after 60 s.
  static constexpr std::chrono::seconds kLongestSilence{15};

  fanout::internal::Scheduler& scheduler_;
  fanout::internal::Timer silence_;
  std::stop_callback<Callback> shutdown_;
};

}  // namespace fanout::web::internal
