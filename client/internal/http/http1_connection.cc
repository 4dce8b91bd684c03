#include "fanout/client/internal/http/http1_connection.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/base/spares.h"
#include "fanout/base/text.h"
#include "fanout/client/internal/http/outgoing_request.h"
#include "fanout/client/internal/http/request_fields.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

// Below the 60 s after which common load balancers close an idle connection.
constexpr Duration kLongestIdle = std::chrono::seconds(50);

// A server may say when it will close: "Keep-Alive: timeout=5, max=100". Stopping a little earlier
// keeps a request from crossing that close.
Duration idle_limit_of(const Metadata& headers) {
  constexpr std::string_view kTimeout = "timeout=";
  for (std::string_view rest = headers.get("keep-alive").value_or(""); !rest.empty();) {
    const std::string_view item = ascii::trim(ascii::take_until(rest, ','));
    std::uint32_t seconds = 0;
    if (ascii::begins_with(item, kTimeout) &&
        absl::SimpleAtoi(to_absl(item.substr(kTimeout.size())), &seconds)) {
      const Duration announced = std::chrono::seconds(seconds);
      const Duration margin = std::min<Duration>(std::chrono::seconds(1), announced / 2);
      return std::min(kLongestIdle, announced - margin);
    }
  }
  return kLongestIdle;
}

void append_head(std::string& out, Attempt& attempt, std::string_view authority,
                 std::string_view base_path, std::size_t body_bytes) {
  const auto append_field = [&](std::string_view name, std::string_view value, FieldKind /*kind*/) {
    out += name;
    out += ": ";
    out += value;
    out += "\r\n";
  };
  out += OutgoingRequest::of(attempt).method;
  out += ' ';
  append_target(out, base_path, attempt);
  out += " HTTP/1.1\r\n";
  append_field("host", authority, FieldKind::kUsual);
  for_each_field(attempt, body_bytes, append_field);
  out += "\r\n";
}

}  // namespace

void Http1Exchange::resume_sending() {
  if (connection_ == nullptr) queue().resume(*this);
}

std::string Http1Exchange::waiting_for() const {
  return connection_ == nullptr ? queue().waits_for() : std::string();
}

// HTTP/1.1 has no way to take a request back but to close its connection.
bool Http1Exchange::cancel() {
  if (connection_ != nullptr) {
    connection_->close();
    return true;
  }
  queue().remove(*this);
  delete this;
  return false;
}

Http1Connection::Http1Connection(Scheduler& loop, const Address& address,
                                 const ConnectionOptions& options, Owner& owner,
                                 std::unique_ptr<Pipe> open)
    : loop_(loop),
      options_(options),
      owner_(owner),
      authority_(options.names.authority_of(address)),
      idle_limit_(kLongestIdle),
      pipe_(std::move(open)) {
  Pipe::Listener& listener = *this;
  if (pipe_) {
    pipe_->set_listener(listener);
    phase_ = Phase::kIdle;
    idle_until_ = loop.now() + idle_limit_;
    loop.set_timer(timer_, idle_until_);
  } else {
    pipe_ =
        std::make_unique<Pipe>(loop, address, options.for_pipe(address, "\x08http/1.1"), listener);
    loop.set_timer(timer_, after(loop.now(), options.connect_timeout));
  }
}

bool Http1Connection::is_fit_for(Attempt& attempt, TimePoint time) {
  // The loop may not have seen yet that the server has closed, if it was busy or not running. A
  // write cannot be sent again, so for one it is worth asking the kernel.
  const bool is_write = OutgoingRequest::of(attempt).effects != Effects::kNone;
  if (time < idle_until_ && !(is_write && pipe_->peer_has_closed())) return true;
  close(absl::UnavailableError("the server closed the connection"));
  return false;
}

void Http1Connection::send(std::unique_ptr<Http1Exchange> exchange) {
  exchange_ = std::move(exchange);
  exchange_->sent_on(*this);
  phase_ = Phase::kBusy;
  ++requests_;
  Attempt& attempt = *exchange_->attempt();
  reader_.begin(attempt);

  std::string compressed;
  const std::string_view body = request_body(attempt, compressed);
  std::string head;
  const spares::BufferLoan loan(head);
  append_head(head, attempt, authority_, options_.base_path, body.size());
  pipe_->append(head);
  if (!body.empty()) pipe_->lend(body);
  pipe_->flush();
}

void Http1Connection::pipe_received(std::string_view bytes) {
  if (phase_ != Phase::kBusy) return close(absl::UnavailableError("the server spoke unasked"));
  if (absl::Status status = reader_.feed(bytes); !status.ok())
    return fail(reader_.reply().give_up(*exchange_->attempt(), std::move(status)));
  if (reader_.done()) reply_received();
}

void Http1Connection::reply_received() {
  Attempt& attempt = *std::exchange(exchange_, nullptr)->attempt();
  // Taken from the reader, or an idle connection would hold on to its last body.
  ReplyBuilder whole = std::move(reader_.reply());
  const HttpReply& reply = whole.reply();
  // Some servers say 408 as they close an idle connection, whether or not a request is coming.
  const bool is_stale = reply.status == 408 && requests_ > 1;
  idle_limit_ = idle_limit_of(reply.headers);
  // A server that answers before it has the whole request would read the rest as the next one.
  const bool is_reusable = reader_.keeps_alive() && pipe_->writable() && !is_stale &&
                           requests_ < options_.max_calls_per_connection;
  is_reusable ? become_idle() : close();

  Outcome outcome = std::move(whole).deliver(attempt);
  if (is_stale) {
    outcome.reach = Reach::kStale;
    owner_.found_stale();
  }
  attempt.ended(std::move(outcome));
}

void Http1Connection::pipe_failed(std::string_view cause, bool orderly) {
  if (phase_ != Phase::kBusy) {
    const bool opening = phase_ == Phase::kOpening;
    return close(absl::UnavailableError(
        absl::StrCat(opening ? "cannot connect: " : "the connection was lost: ", to_absl(cause),
                     pipe_->connect_hint())));
  }
  if (orderly) reader_.feed_end();
  if (reader_.done()) return reply_received();

  std::string message = absl::StrCat(
      reader_.begun() ? "the reply was cut short: " : "the connection was lost: ", to_absl(cause));
  Reach reach = Reach::kMaybeExecuted;
  if (!reader_.begun() && requests_ == 1) message += pipe_->connect_hint();
  if (!reader_.begun() && requests_ > 1) {
    reach = Reach::kStale;
    owner_.found_stale();
  }
  fail({.status = absl::UnavailableError(message), .reach = reach, .connection_lost = true});
}

void Http1Connection::fail(Outcome outcome) {
  Attempt& attempt = *exchange_->attempt();
  close(outcome.status);
  attempt.ended(std::move(outcome));
}

// The timer is not moved for each request. It finds out when it fires whether it is due.
void Http1Connection::become_idle() {
  const Phase was = std::exchange(phase_, Phase::kIdle);
  idle_until_ = loop_.now() + idle_limit_;
  if (requests_ <= 1 || !timer_.armed()) loop_.set_timer(timer_, idle_until_);
  owner_.connection_changed(*this, was, {});
}

void Http1Connection::timer_fired() {
  if (phase_ == Phase::kOpening) {
    pipe_failed(options_.connect_timed_out(), /*orderly=*/false);
  } else if (phase_ == Phase::kIdle) {
    loop_.now() < idle_until_ ? loop_.set_timer(timer_, idle_until_) : close();
  }
}

void Http1Connection::close(const absl::Status& cause) {
  pipe_->close();
  timer_.cancel();
  exchange_.reset();
  owner_.connection_changed(*this, std::exchange(phase_, Phase::kClosed), cause);
}

}  // namespace fanout::internal
