#include "fanout/loop/internal/scheduler/stall_detector.h"

#include <absl/strings/str_cat.h>

#include <ctime>

#include "fanout/base/text.h"
#include "fanout/loop/internal/coroutine.h"
#include "fanout/loop/log.h"

namespace fanout::internal {

TimePoint coarse_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return TimePoint(std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec));
}

void StallDetector::report_stall(Duration held, const CoroutineInfo& coroutine) {
  reported_ += held;
  const std::string who = coroutine.has_route()
                              ? absl::StrCat("a coroutine of ", coroutine.route.data())
                              : "the coroutine started here";
  report(Diagnostic::Kind::kStalledLoop,
         absl::StrCat(who, " held its loop for ", to_string(held),
                      "; move blocking or long work to fanout::offload"),
         coroutine.place);
}

}  // namespace fanout::internal
