#include "fanout/web/internal/server/connection.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/loop/error.h"
#include "fanout/loop/internal/coroutine.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/web/internal/server/tcp.h"

namespace fanout::web::internal {
namespace {

using boost::system::error_code;
using fanout::internal::after;
using Activity = ConnectionSet::Activity;

constexpr std::size_t kBodyBufferBytes = std::size_t{64} * 1024;

// Each connection may hold this much outside max_buffered_bytes, so that uploads cannot shut out
// ordinary requests.
constexpr std::size_t kUncountedBytes = std::size_t{16} * 1024;

// Closing a socket with unread input resets it, and the client may lose our last response.
constexpr Duration kLinger = std::chrono::seconds(2);

// At shutdown, a client that was answered this recently may have its next request on the way.
constexpr Duration kDrainingIdleTimeout = std::chrono::seconds(1);

// A wait shorter than this is not worth a system call to find out about.
constexpr Duration kNegligibleWait = std::chrono::milliseconds(20);

Refusal refusal_for(int status) {
  if (status == status_of(Refusal::kBodyTooLarge)) return Refusal::kBodyTooLarge;
  if (status == status_of(Refusal::kHeaderTooLarge)) return Refusal::kHeaderTooLarge;
  return Refusal::kMalformed;
}

}  // namespace

Connection::Connection(Dispatcher& dispatcher, Socket socket, std::string peer_address)
    : dispatcher_(dispatcher),
      options_(dispatcher.server().options),
      scheduler_(dispatcher.scheduler()),
      socket_(std::move(socket)),
      peer_address_(std::move(peer_address)),
      parser_(request_, options_.max_header_bytes, options_.max_body_bytes,
              [this] { return on_head(); }) {
  request_.set_peer_address(peer_address_);
}

void Connection::open() {
  error_code ignored;
  socket_.set_option(boost::asio::ip::tcp::no_delay(true), ignored);
  socket_.non_blocking(true, ignored);
  handle_ = dispatcher_.add(shared_from_this());
  await_request();
}

void Connection::enter(Phase phase, Duration time_limit) {
  phase_ = phase;
  phase_began_ = scheduler_.now();
  if (time_limit == Duration::max()) {
    timer_.cancel();
  } else {
    scheduler_.set_timer(timer_, after(phase_began_, time_limit));
  }
  Activity activity = Activity::kIdle;
  if (phase == Phase::kReading) activity = Activity::kReading;
  if (phase == Phase::kQueued) activity = Activity::kBusy;
  dispatcher_.connections().update(handle_, activity, phase_began_);
}

void Connection::on_timeout() {
  const auto self = shared_from_this();
  if (phase_ != Phase::kReading) return close();
  refuse(Refusal::kTooSlow, "The request took too long to arrive.");
}

void Connection::await_request() {
  // A Request keeps its buffers for the next, which is too much for an idle connection to hold.
  if (parser_.head_bytes() > kUncountedBytes / 2) {
    request_ = Request();
    request_.set_peer_address(peer_address_);
  }
  parser_.reset();
  route_ = nullptr;
  enter(Phase::kIdle, dispatcher_.is_draining() ? kDrainingIdleTimeout : options_.idle_timeout);
  if (has_been_answered_) last_response_ = phase_began_;
  parse();
  read();
}

void Connection::read() {
  if (phase_ == Phase::kClosed) return;
  if (input_ == Input::kEnded) {
    if (phase_ != Phase::kQueued && phase_ != Phase::kServing) close();
    return;
  }
  if (input_ == Input::kPending) return count_buffered_bytes();

  if (phase_ == Phase::kLingering) buffer_.discard();
  if (phase_ == Phase::kReading) {
    buffer_.grow_if_filled(std::max(options_.max_header_bytes, kBodyBufferBytes));
  } else {
    buffer_.shrink_if_large();
  }
  count_buffered_bytes();
  const std::span<char> room = buffer_.make_room();
  if (room.empty()) return;  // Pipelined requests fill the buffer, and await their turn.

  input_ = Input::kPending;
  socket_.async_read_some(boost::asio::buffer(room.data(), room.size()),
                          [self = shared_from_this()](error_code error, std::size_t size) {
                            // After a close, the rest of the server may have gone.
                            if (self->phase_ != Phase::kClosed) self->on_read(error, size);
                          });
}

void Connection::on_read(error_code error, std::size_t size) {
  input_ = error ? Input::kEnded : Input::kPaused;
  buffer_.commit(size);
  if (error && sink_) sink_->peer_left();
  parse();
  read();
}

void Connection::parse() {
  if (buffer_.unparsed().empty() || (phase_ != Phase::kIdle && phase_ != Phase::kReading)) return;
  using State = RequestParser::State;
  const State before = parser_.state();
  parser_.feed(buffer_.unparsed());
  switch (parser_.state()) {
    case State::kIdle:
      return;
    case State::kHead:
    case State::kBody:
      return await_rest(/*head_is_new=*/parser_.state() == State::kBody && before != State::kBody);
    case State::kComplete:
      return enqueue();
    case State::kRefused:
      return refuse(refusal_for(parser_.refusal_status()), parser_.refusal_reason());
  }
}

std::optional<std::size_t> Connection::on_head() {
  route_ = dispatcher_.server().router.match(request_);
  return route_ != nullptr ? route_->options.max_body_bytes : std::nullopt;
}

void Connection::await_rest(bool head_is_new) {
  if (phase_ == Phase::kIdle) {
    enter(Phase::kReading, options_.read_timeout);
  } else {
    dispatcher_.connections().update(handle_, Activity::kReading, scheduler_.now());
  }
  count_buffered_bytes();
  if (counted_bytes_ > 0 && !dispatcher_.make_room_for_bytes(*this, counted_bytes_)) {
    return refuse(Refusal::kBufferLimit);
  }
  if (head_is_new && parser_.is_http_1_1() &&
      ascii::equal_ignoring_case(request_.header("Expect"), "100-continue")) {
    send_at_once("HTTP/1.1 100 Continue\r\n\r\n");
  }
}

void Connection::count_buffered_bytes() {
  const std::size_t held =
      phase_ == Phase::kClosed ? 0 : buffer_.capacity() + parser_.request_bytes();
  const std::size_t counted = held - std::min(held, kUncountedBytes);
  dispatcher_.server().limits.change_buffered_bytes(counted_bytes_, counted);
  counted_bytes_ = counted;
}

void Connection::enqueue() {
  enter(Phase::kQueued);
  // A loop that is behind reads late, so most of a request's wait may have been spent in the
  // kernel. What a pipelined request spends behind the one before is its client's own doing.
  if (phase_began_ - last_response_ > kNegligibleWait) {
    const TimePoint last_byte = phase_began_ - time_since_last_byte(socket_.native_handle());
    phase_began_ = std::max(last_byte, last_response_);
  }
  dispatcher_.enqueue(*this, route_, phase_began_);
}

bool Connection::admit(Duration waited) {
  const auto self = shared_from_this();
  const bool only_reads = request_.method() == "GET" || request_.method() == "HEAD";
  if (only_reads && waited > kNegligibleWait && peer_has_closed(socket_.native_handle())) {
    record(Refusal::kClientGone, 0);
    close();
    return false;
  }
  admitted_bytes_ = counted_bytes_;
  const std::optional<Refusal> refusal = dispatcher_.start_request(route_, admitted_bytes_, waited);
  if (refusal) refuse(*refusal);
  return !refusal;
}

void Connection::start() {
  phase_ = Phase::kServing;
  sink_.emplace(scheduler_, socket_,
                Http1Framer(parser_.is_http_1_1(), request_.method() == "HEAD", may_keep_alive()),
                options_.write_timeout);
  if (input_ == Input::kEnded) sink_->peer_left();
  try {
    fanout::internal::Coroutine::start(scheduler_, Callback::to<&Connection::serve>(this), {}, {});
  } catch (const Error& /*no_stack*/) {
    end_request();
    refuse(Refusal::kNoStack);
  }
}

void Connection::serve() {
  const auto self = shared_from_this();
  dispatcher_.server().router.serve(request_, *sink_);
  const bool keep_alive = sink_->finish();
  end_request();
  end_response(keep_alive);
}

void Connection::end_request() {
  sink_.reset();
  dispatcher_.end_request(*this, route_, admitted_bytes_);
}

void Connection::end_response(bool keep_alive) {
  if (phase_ == Phase::kClosed) return;
  if (keep_alive) {
    has_been_answered_ = true;
    return await_request();
  }
  // A client that asked us to close sends nothing more, except perhaps a blank line after a body.
  const bool has_sent_all = parser_.state() == RequestParser::State::kComplete &&
                            !parser_.keep_alive() && buffer_.unparsed().empty() &&
                            request_.body().empty();
  if (has_sent_all) return close();
  linger();
}

// Clients are sent away from the start of a shutdown, so that they connect to another server.
bool Connection::may_keep_alive() const {
  return parser_.state() == RequestParser::State::kComplete && parser_.keep_alive() &&
         !dispatcher_.server().draining;
}

// This runs no handler, needs no coroutine and makes one system call. If the request was read whole
// the connection stays open, since making a new one would cost more than the refusal.
void Connection::refuse(Refusal refusal, std::string_view reason) {
  const auto self = shared_from_this();
  const int status = status_of(refusal);
  Headers headers;
  headers.add("Content-Type", "text/plain; charset=utf-8");
  if (status == 503) headers.add("Retry-After", "1");
  const bool is_head = request_.method() == "HEAD";
  Http1Framer framer(parser_.is_http_1_1(), is_head, may_keep_alive());
  std::string response;
  framer.head(response, status, headers, reason.size() + 1);
  if (!is_head) response.append(reason).append("\n");
  record(refusal, is_head ? 0 : reason.size() + 1);
  send_at_once(response);
  end_response(framer.keep_alive());
}

void Connection::record(Refusal refusal, std::size_t body_bytes) {
  const Duration age = phase_ == Phase::kIdle ? Duration() : scheduler_.now() - phase_began_;
  dispatcher_.refusals().add(refusal, route_ != nullptr ? route_->name : std::string_view());
  dispatcher_.server().router.report_refusal(request_, status_of(refusal), body_bytes, age);
}

// A client that has no room for a line or two is not reading.
void Connection::send_at_once(std::string_view bytes) {
  error_code error;
  if (socket_.write_some(boost::asio::buffer(bytes), error) < bytes.size()) close();
}

void Connection::linger() {
  error_code ignored;
  socket_.shutdown(Socket::shutdown_send, ignored);
  parser_.reset();  // Frees the body.
  enter(Phase::kLingering, kLinger);
  read();
}

void Connection::drain() {
  if (sink_) sink_->framer().close_unless_promised();
  if (phase_ == Phase::kIdle) {
    scheduler_.set_timer(timer_, after(phase_began_, kDrainingIdleTimeout));
  }
}

void Connection::evict(Refusal refusal) {
  const auto self = shared_from_this();
  if (phase_ == Phase::kReading || (phase_ == Phase::kIdle && !has_been_answered_)) refuse(refusal);
  close();
}

void Connection::close() {
  if (phase_ == Phase::kClosed) return;
  phase_ = Phase::kClosed;
  timer_.cancel();
  if (sink_) sink_->cut();
  error_code ignored;
  socket_.close(ignored);
  if (sink_) sink_->peer_left();
  count_buffered_bytes();
  dispatcher_.remove(*this, handle_);  // The caller holds a reference.
}

}  // namespace fanout::web::internal
