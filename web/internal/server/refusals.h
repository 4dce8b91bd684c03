#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "fanout/loop/internal/scheduler/timer.h"
#include "fanout/loop/internal/series.h"

namespace fanout::internal {
class Scheduler;
}

namespace fanout::web::internal {

// Why the server itself ended a request or a connection.
enum class Refusal : std::uint8_t {
  kMalformed,
  kTooSlow,
  kBodyTooLarge,
  kHeaderTooLarge,
  kClientGone,
  kOverloaded,
  kRouteLimit,
  kRouteShare,
  kRequestLimit,
  kConnectionLimit,
  kBufferLimit,
  kUnsentLimit,
  kHandshake,
  kFlood,
  kNoStack,
};

int status_of(Refusal refusal);

// The reason to give when the `part` of a request, its "header" or "body", is over `limit`.
std::string too_large(std::string_view part, std::size_t limit);

// Counts one loop's refusals, and logs those that an operator should act on. The first is logged at
// once, and those that follow as a count every few seconds.
class RefusalLog {
 public:
  explicit RefusalLog(fanout::internal::Scheduler& scheduler);
  RefusalLog(const RefusalLog&) = delete;
  RefusalLog& operator=(const RefusalLog&) = delete;
  ~RefusalLog() { write_lines(); }

  // `route` is empty if there is none, and must outlive this object.
  void add(Refusal refusal, std::string_view route);

 private:
  void flush();
  void write_lines();

  fanout::internal::Scheduler& scheduler_;
  std::deque<fanout::internal::Series> totals_;  // One for each Refusal.
  std::map<std::pair<Refusal, std::string_view>, std::size_t> unlogged_;
  fanout::internal::Timer timer_{fanout::internal::Callback::to<&RefusalLog::flush>(this)};
};

}  // namespace fanout::web::internal
