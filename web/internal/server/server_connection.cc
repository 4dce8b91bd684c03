#include "fanout/web/internal/server/server_connection.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "fanout/loop/internal/scheduler.h"
#include "fanout/net/tcp.h"
#include "fanout/web/internal/server/http1_codec.h"

namespace fanout::web::internal {
namespace {

using fanout::internal::after;

constexpr Duration kLinger = std::chrono::seconds(2);

// At shutdown, a client that was answered this recently may have its next request on the way.
constexpr Duration kDrainingIdleTimeout = std::chrono::seconds(1);

}  // namespace

ServerConnection::ServerConnection(Dispatcher& dispatcher, int socket, std::string peer_address)
    : dispatcher_(dispatcher),
      scheduler_(dispatcher.scheduler()),
      peer_address_(std::move(peer_address)),
      pipe_(scheduler_, socket, nullptr, *this) {
  note_activity();
  await_request();
}

ServerCodec& ServerConnection::codec() {
  if (!codec_) codec_ = std::make_unique<Http1Codec>(*this);
  return *codec_;
}

void ServerConnection::identify(Request& request) const { request.set_peer_address(peer_address_); }

void ServerConnection::pipe_received(std::string_view bytes) {
  if (is_open()) codec().received(bytes);
}

void ServerConnection::pipe_failed(std::string_view /*cause*/, bool orderly) {
  // A client that has only ended its own side may still be reading.
  const bool cannot_write =
      std::exchange(input_has_ended_, true) || (!orderly && !pipe_.writable());
  if (cannot_write || !codec_ || phase_ == Phase::kLingering) return close();
  if (is_open()) codec_->input_ended();
}

void ServerConnection::flush() {
  pipe_.flush();
  if (pipe_.backlog_bytes() == 0) return;
  note_activity();
  dispatcher_.backlogs().set(*this, pipe_.backlog_bytes());
}

void ServerConnection::pipe_writable() {
  dispatcher_.backlogs().note_progress(*this);
  dispatcher_.backlogs().set(*this, pipe_.backlog_bytes());
  if (!pipe_.writable()) return;
  note_activity();
  if (phase_ == Phase::kFinishing) return finish(lingers_);
  if (is_open() && codec_) codec_->writable();
}

std::uint64_t ServerConnection::measure_progress() {
  const std::uint64_t progress = pipe_.measure_progress();
  if (pipe_.writable()) pipe_writable();
  return progress;
}

// A loop that is behind reads late, so most of a request's wait may have been spent in the kernel.
TimePoint ServerConnection::arrival(TimePoint earliest) const {
  const TimePoint now = scheduler_.now();
  if (now - earliest <= kNegligibleWait) return now;
  return std::max(earliest, now - fanout::internal::time_since_last_byte(pipe_.descriptor()));
}

void ServerConnection::add_request() {
  ++requests_;
  timer_.cancel();
}

void ServerConnection::add_busy_request() {
  if (busy_requests_++ == 0) note_activity();
}

void ServerConnection::remove_request(bool was_busy) {
  if (was_busy && --busy_requests_ == 0) note_activity();
  if (--requests_ > 0) return;
  if (is_open()) await_request();
  if (phase_ == Phase::kClosed) scheduler_.at_end_of_turn(clean_up_);
}

void ServerConnection::note_activity() {
  if (phase_ == Phase::kClosed) return;
  dispatcher_.note_activity(listed_, busy_requests_ > 0 || pipe_.backlog_bytes() > 0);
}

void ServerConnection::hold(std::size_t& account, std::size_t bytes) {
  held_bytes_ = held_bytes_ + bytes - std::exchange(account, bytes);
  const std::size_t counted = counted_part_of(held_bytes_);
  dispatcher_.server().limits.change_buffered_bytes(std::exchange(counted_bytes_, counted),
                                                    counted);
}

bool ServerConnection::has_room_for(const ServerRequest& request) {
  return counted_bytes_ == 0 || dispatcher_.make_room_for_bytes(counted_bytes_, request);
}

void ServerConnection::await_request() {
  idle_since_ = scheduler_.now();
  set_idle_timer();
}

void ServerConnection::set_idle_timer() {
  const Duration limit = dispatcher_.is_draining() ? kDrainingIdleTimeout : options().idle_timeout;
  scheduler_.set_timer(timer_, after(idle_since_, limit));
}

void ServerConnection::timed_out() { is_open() && codec_ ? codec_->timed_out() : close(); }

void ServerConnection::drain() {
  if (!is_open()) return;
  if (requests_ == 0) set_idle_timer();
  if (codec_) codec_->retire();
}

void ServerConnection::evict() {
  if (is_open() && pipe_.writable()) codec().evict();
  close();
}

void ServerConnection::finish(bool linger) {
  if (phase_ == Phase::kClosed) return;
  phase_ = Phase::kFinishing;
  lingers_ = linger;
  timer_.cancel();
  if (!pipe_.writable()) return;
  if (!linger || input_has_ended_) return close();
  phase_ = Phase::kLingering;
  pipe_.end_sending();
  pipe_.read_at_most(std::size_t{8} * 1024);
  scheduler_.set_timer(timer_, scheduler_.now() + kLinger);
}

void ServerConnection::close() {
  if (std::exchange(phase_, Phase::kClosed) == Phase::kClosed) return;
  timer_.cancel();
  if (codec_ && codec_->close_would_mislead()) fanout::internal::reset_on_close(pipe_.descriptor());
  pipe_.close();
  dispatcher_.backlogs().set(*this, 0);
  dispatcher_.remove(listed_);
  scheduler_.at_end_of_turn(clean_up_);
}

void ServerConnection::clean_up() {
  if (codec_) codec_->abandon_requests();
  if (requests_ == 0) delete this;
}

}  // namespace fanout::web::internal
