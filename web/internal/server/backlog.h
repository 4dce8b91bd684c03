#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "fanout/base/list.h"
#include "fanout/loop/clock.h"
#include "fanout/loop/internal/scheduler/timer.h"

namespace fanout::internal {
class Scheduler;
}

namespace fanout::web::internal {

// Bytes of a connection or a stream that wait for their client to take them.
class Backlog : public fanout::internal::Link {
 protected:
  ~Backlog() = default;

 private:
  friend class Backlogs;

  // A count that changes whenever the client takes bytes. It may find that none are left.
  virtual std::uint64_t measure_progress() = 0;

  // Drops the bytes, in such a way that the client can tell. Destroys nothing.
  virtual void cut() = 0;

  std::size_t bytes_ = 0;
  std::optional<std::uint64_t> progress_;  // As of the last check.
  int quiet_checks_ = 0;
};

// Bounds backlogs in time and in memory. It cuts one whose client takes nothing for `timeout`. And
// it cuts the one that has been still for longest while the others hold over `most_bytes`, so that
// a client that reads is served whatever the rest do.
class Backlogs {
 public:
  // `on_full` hears of each cut for want of memory.
  Backlogs(fanout::internal::Scheduler& scheduler, Duration timeout,
           std::size_t most_bytes = SIZE_MAX, std::function<void()> on_full = {});

  // Says what `backlog` holds, which must be nothing when it is destroyed. May cut any backlog.
  void set(Backlog& backlog, std::size_t bytes);

  // Its client has just taken some.
  void note_progress(Backlog& backlog);

 private:
  void check_later();
  void check();
  void cut(Backlog& backlog);

  fanout::internal::Scheduler& scheduler_;
  const Duration timeout_;
  const std::size_t most_bytes_;
  const std::function<void()> on_full_;
  std::size_t bytes_ = 0;
  fanout::internal::List<Backlog> waiting_;  // In order of their last progress.
  fanout::internal::Timer timer_{fanout::internal::Callback::to<&Backlogs::check>(this)};
};

}  // namespace fanout::web::internal
