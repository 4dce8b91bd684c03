#include "fanout/web/internal/server/stream_sink.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "fanout/loop/internal/waiter.h"
#include "fanout/net/tcp.h"

namespace fanout::web::internal {

using fanout::internal::Waiter;

void StreamSink::start(int status, const Headers& headers, std::optional<std::size_t> length) {
  framer_.head(queued_, status, headers, length);
}

void StreamSink::write(std::string_view bytes, bool last) {
  if (state_ == State::kBroken) return;
  framer_.before_piece(queued_, bytes.size());
  queued_ += bytes;
  framer_.after_piece(queued_, bytes.size(), last);
  if (state_ == State::kIdle) send_more();
}

void StreamSink::drain() {
  if (state_ != State::kSending) return;
  Waiter waiter("the client to read");
  on_sent_.add(waiter);
  std::ignore = waiter.wait_past_deadline();
}

bool StreamSink::finish() {
  drain();
  if ((is_aborted_ && framer_.ends_by_closing()) || state_ == State::kSending) cut();
  if (state_ == State::kSending) {
    // The loop is shutting down. The pending write still refers to this object.
    Waiter waiter("a write to be cancelled");
    on_sent_.add(waiter);
    waiter.wait_uninterruptibly();
  }
  return state_ == State::kIdle && framer_.keep_alive() && !is_aborted_;
}

void StreamSink::send_more() {
  if (unsent_.empty()) unsent_ = sending_ = std::exchange(queued_, {});
  state_ = unsent_.empty() ? State::kIdle : State::kSending;
  backlogs_.set(*this, unsent_.size());
  unsent_.empty() ? on_sent_.wake_all() : start_write(unsent_);
}

void StreamSink::write_ended(bool failed, std::size_t size) {
  written_ += size;
  blind_checks_ = 0;
  unsent_.remove_prefix(size);
  if (!failed) return send_more();
  state_ = State::kBroken;
  backlogs_.set(*this, 0);
  on_sent_.wake_all();
  peer_left();
}

// A write goes on only once a third of the kernel's buffer is free, which takes a slow client
// minutes. If the kernel cannot say whether that buffer moves, the client gets ten times as long.
std::uint64_t StreamSink::measure_progress() {
  constexpr int kMostBlindChecks = 72;
  const auto unacknowledged = fanout::internal::unacknowledged_bytes(descriptor());
  if (unacknowledged) return written_ - *unacknowledged;
  return written_ + std::min(++blind_checks_, kMostBlindChecks);
}

void StreamSink::cut() {
  if (framer_.ends_by_closing()) fanout::internal::reset_on_close(descriptor());
  close();
}

}  // namespace fanout::web::internal
