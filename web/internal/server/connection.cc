#include "fanout/web/internal/server/connection.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/loop/internal/coroutine.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/log.h"

namespace fanout::web::internal {
namespace {

using boost::system::error_code;
using fanout::internal::after;

constexpr std::size_t kFirstBufferBytes = 2048;
constexpr std::size_t kBodyBufferBytes = std::size_t{64} * 1024;

// Closing a socket with unread input resets it, and the client may lose our last response.
constexpr Duration kLinger = std::chrono::seconds(2);

// At shutdown, a client that was answered this recently may have its next request on the way.
constexpr Duration kLastCall = std::chrono::seconds(1);

}  // namespace

Connection::Connection(Worker& worker, Socket socket)
    : worker_(worker),
      site_(worker.site_),
      scheduler_(*worker.scheduler_),
      socket_(std::move(socket)),
      buffer_(kFirstBufferBytes, '\0'),
      input_(std::string_view(buffer_).substr(0, 0)),
      parser_(request_, site_.options.max_header_bytes, site_.options.max_body_bytes) {}

void Connection::start() {
  error_code ignored;
  socket_.set_option(boost::asio::ip::tcp::no_delay(true), ignored);
  socket_.non_blocking(true, ignored);
  worker_.connections_.push_back(*this);
  worker_.open_connections_.add();
  await_request();
}

void Connection::await_request() {
  parser_.reset();
  enter(Phase::kIdle, worker_.draining_ ? kLastCall : site_.options.idle_timeout);
  parse();
  read();
}

void Connection::enter(Phase phase, Duration limit) {
  phase_ = phase;
  phase_began_ = scheduler_.now();
  scheduler_.set_timer(timer_, after(phase_began_, limit));
}

void Connection::on_timeout() {
  if (phase_ != Phase::kReading) return close();
  refuse(408, "The request took too long to arrive.");
}

void Connection::read() {
  if (read_is_pending_ || phase_ == Phase::kClosed) return;
  if (input_has_ended_) {
    if (phase_ != Phase::kServing) close();
    return;
  }
  const std::size_t kept = phase_ == Phase::kLingering ? 0 : input_.size();
  const bool was_filled = input_.data() + input_.size() == buffer_.data() + buffer_.size();
  std::memmove(buffer_.data(), input_.data(), kept);
  if (was_filled) {
    const std::size_t most = std::max(site_.options.max_header_bytes, kBodyBufferBytes);
    buffer_.resize(std::min(2 * buffer_.size(), most));
  }
  input_ = {buffer_.data(), kept};
  if (kept == buffer_.size()) return;  // Pipelined requests fill it, and await their turn.

  read_is_pending_ = true;
  socket_.async_read_some(boost::asio::buffer(buffer_) + kept,
                          [self = shared_from_this()](error_code error, std::size_t size) {
                            self->on_read(error, size);
                          });
}

void Connection::on_read(error_code error, std::size_t size) {
  read_is_pending_ = false;
  input_ = {input_.data(), input_.size() + size};
  if (error) {
    input_has_ended_ = true;
    if (sink_) sink_->peer_left();
  }
  parse();
  read();
}

void Connection::parse() {
  if (input_.empty() || (phase_ != Phase::kIdle && phase_ != Phase::kReading)) return;
  using State = RequestParser::State;
  const State before = parser_.state();
  parser_.feed(input_);
  if (parser_.state() == State::kComplete) return admit();
  if (parser_.state() == State::kRefused) {
    return refuse(parser_.refusal_status(), parser_.refusal_reason());
  }
  if (parser_.state() == State::kIdle) return;
  if (phase_ == Phase::kIdle) enter(Phase::kReading, site_.options.read_timeout);
  if (before != State::kBody && parser_.state() == State::kBody && parser_.is_http_1_1() &&
      ascii::equal_ignoring_case(request_.header("Expect"), "100-continue")) {
    send_at_once("HTTP/1.1 100 Continue\r\n\r\n");
  }
}

void Connection::admit() {
  if (site_.requests_in_flight++ >= site_.options.max_requests_in_flight) {
    --site_.requests_in_flight;
    return refuse(503, "The server is busy.");
  }
  phase_ = Phase::kServing;
  timer_.cancel();
  sink_.emplace(scheduler_, socket_,
                Http1Framer(parser_.is_http_1_1(), request_.method() == "HEAD",
                            parser_.keep_alive() && !worker_.draining_),
                site_.options.write_timeout);
  if (input_has_ended_) sink_->peer_left();
  while_serving_ = shared_from_this();
  std::ignore = scheduler_.schedule(launch_);
}

void Connection::launch() {
  try {
    fanout::internal::Coroutine::start(scheduler_, Callback::to<&Connection::serve>(this), {}, {});
  } catch (const Error& no_stack) {
    const auto self = std::move(while_serving_);
    fanout::internal::report(Diagnostic::Kind::kFailedRequest, no_stack.what());
    --site_.requests_in_flight;
    sink_.reset();
    refuse(503, "The server is busy.");
  }
}

void Connection::serve() {
  const auto self = std::move(while_serving_);
  site_.router.serve(request_, *sink_);
  const bool keep_alive = sink_->finish();
  sink_.reset();
  --site_.requests_in_flight;
  if (phase_ == Phase::kClosed) return;
  if (keep_alive) return await_request();
  // A client that asked us to close sends nothing more, except perhaps a blank line after a body.
  if (!parser_.keep_alive() && input_.empty() && request_.body().empty()) return close();
  linger();
}

void Connection::refuse(int status, std::string_view reason) {
  Headers headers;
  headers.add("Content-Type", "text/plain; charset=utf-8");
  if (status == 503) headers.add("Retry-After", "1");
  const bool is_head = request_.method() == "HEAD";
  std::string response;
  Http1Framer(/*is_http_1_1=*/true, is_head, /*keep_alive=*/false)
      .head(response, status, headers, reason.size() + 1);
  if (!is_head) response.append(reason).append("\n");
  send_at_once(response);
  linger();
}

// A client that has no room for a line or two is not reading.
void Connection::send_at_once(std::string_view bytes) {
  error_code error;
  if (socket_.write_some(boost::asio::buffer(bytes), error) < bytes.size()) close();
}

void Connection::linger() {
  if (phase_ == Phase::kClosed) return;
  error_code ignored;
  socket_.shutdown(Socket::shutdown_send, ignored);
  enter(Phase::kLingering, kLinger);
  read();
}

void Connection::drain() {
  if (sink_) sink_->framer().close_unless_promised();
  if (phase_ == Phase::kIdle) scheduler_.set_timer(timer_, after(phase_began_, kLastCall));
}

void Connection::close() {
  phase_ = Phase::kClosed;
  timer_.cancel();
  if (linked()) worker_.open_connections_.add(-1);
  unlink();
  error_code ignored;
  socket_.close(ignored);
}

}  // namespace fanout::web::internal
