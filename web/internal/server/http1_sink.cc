#include "fanout/web/internal/server/http1_sink.h"

#include <tuple>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/waiter.h"
#include "fanout/web/internal/server/tcp.h"

namespace fanout::web::internal {
namespace {

using fanout::internal::Waiter;

constexpr int kChecksPerTimeout = 8;

}  // namespace

void Http1Sink::start(int status, const Headers& headers, std::optional<std::size_t> length) {
  framer_.head(queued_, status, headers, length);
}

void Http1Sink::write(std::string_view bytes, bool last) {
  if (state_ == State::kBroken) return;
  framer_.body(queued_, bytes, last);
  if (state_ == State::kIdle) send_queued();
}

void Http1Sink::abort() {
  framer_.close_after();
  is_aborted_ = true;
}

void Http1Sink::cut() {
  // A body with neither length nor chunks looks whole after an ordinary close.
  if (framer_.ends_by_closing()) reset_on_close(descriptor());
  close();
}

void Http1Sink::drain() {
  if (state_ != State::kSending) return;
  Waiter waiter("the client to read");
  on_sent_.add(waiter);
  std::ignore = waiter.wait_past_deadline();
}

bool Http1Sink::finish() {
  drain();
  if ((is_aborted_ && framer_.ends_by_closing()) || state_ == State::kSending) cut();
  if (state_ == State::kSending) {
    // The loop is shutting down. The pending write still refers to this object.
    Waiter waiter("a write to be cancelled");
    on_sent_.add(waiter);
    waiter.wait_uninterruptibly();
  }
  return state_ == State::kIdle && framer_.keep_alive();
}

void Http1Sink::send_queued() {
  // Most writes fit the socket's buffer, and then need no handler, timer or wait.
  if (!queued_.empty()) queued_.erase(0, write_now(queued_));
  if (queued_.empty()) return stop_sending(State::kIdle);
  state_ = State::kSending;
  sending_.swap(queued_);
  queued_.clear();
  sent_ = 0;
  send_rest();
}

void Http1Sink::send_rest() {
  unacknowledged_.reset();
  watch_progress();
  start_write(std::string_view(sending_).substr(sent_));
}

void Http1Sink::write_ended(bool failed, std::size_t size) {
  if (failed) {
    stop_sending(State::kBroken);
    peer_left();
    return;
  }
  sent_ += size;
  if (sent_ < sending_.size()) return send_rest();
  send_queued();
}

void Http1Sink::watch_progress() {
  scheduler_.set_timer(
      timer_, fanout::internal::after(scheduler_.now(), write_timeout_ / kChecksPerTimeout));
}

// The kernel lets a write go on only once a third of its buffer is free, and that can be over a
// megabyte. A slow client needs minutes for it, so we ask the kernel whether the buffer is moving.
void Http1Sink::check_progress() {
  const std::size_t unacknowledged = unacknowledged_bytes(descriptor());
  checks_without_progress_ = unacknowledged == unacknowledged_ ? checks_without_progress_ + 1 : 0;
  unacknowledged_ = unacknowledged;
  if (checks_without_progress_ == kChecksPerTimeout) return cut();
  watch_progress();
}

void Http1Sink::stop_sending(State state) {
  state_ = state;
  timer_.cancel();
  on_sent_.wake_all();
}

}  // namespace fanout::web::internal
