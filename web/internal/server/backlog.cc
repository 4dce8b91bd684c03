#include "fanout/web/internal/server/backlog.h"

#include <utility>

#include "fanout/loop/internal/scheduler.h"

namespace fanout::web::internal {
namespace {

constexpr int kChecksPerTimeout = 8;

}  // namespace

Backlogs::Backlogs(fanout::internal::Scheduler& scheduler, Duration timeout, std::size_t most_bytes,
                   std::function<void()> on_full)
    : scheduler_(scheduler),
      timeout_(timeout),
      most_bytes_(most_bytes),
      on_full_(std::move(on_full)) {}

void Backlogs::set(Backlog& backlog, std::size_t bytes) {
  bytes_ = bytes_ + bytes - std::exchange(backlog.bytes_, bytes);
  if (bytes == 0) return backlog.unlink();
  if (!backlog.linked()) {
    backlog.progress_.reset();
    waiting_.push_back(backlog);
    if (!timer_.armed()) check_later();
  }
  while (!waiting_.empty() && bytes_ - waiting_.front()->bytes_ > most_bytes_) {
    on_full_();
    cut(*waiting_.front());
  }
}

void Backlogs::note_progress(Backlog& backlog) {
  if (!backlog.linked()) return;
  backlog.unlink();
  waiting_.push_back(backlog);
}

void Backlogs::check_later() {
  scheduler_.set_timer(timer_,
                       fanout::internal::after(scheduler_.now(), timeout_ / kChecksPerTimeout));
}

void Backlogs::check() {
  fanout::internal::List<Backlog> unchecked;
  fanout::internal::List<Backlog> moving;
  unchecked.splice_back(waiting_);
  while (Backlog* backlog = unchecked.pop_front()) {
    waiting_.push_back(*backlog);
    const std::uint64_t progress = backlog->measure_progress();
    if (!backlog->linked()) continue;
    if (std::exchange(backlog->progress_, progress) != progress) {
      backlog->quiet_checks_ = 0;
      backlog->unlink();
      moving.push_back(*backlog);
    } else if (++backlog->quiet_checks_ == kChecksPerTimeout) {
      cut(*backlog);
    }
  }
  waiting_.splice_back(moving);
  if (!waiting_.empty()) check_later();
}

void Backlogs::cut(Backlog& backlog) {
  bytes_ -= std::exchange(backlog.bytes_, 0);
  backlog.unlink();
  backlog.cut();
}

}  // namespace fanout::web::internal
