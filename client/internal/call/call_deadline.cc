#include "fanout/client/internal/call/call_deadline.h"

#include <absl/strings/str_cat.h>

#include <chrono>

#include "fanout/base/text.h"

namespace fanout::internal {

absl::Status CallDeadline::exceeded(TimePoint deadline, std::string_view progress) const {
  const auto allowed =
      std::chrono::round<std::chrono::microseconds>(std::max(deadline, started_) - started_);
  return absl::DeadlineExceededError(
      absl::StrCat("the deadline passed after ", to_string(allowed), " ", to_absl(progress)));
}

}  // namespace fanout::internal
