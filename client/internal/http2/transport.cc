#include "fanout/client/internal/http2/transport.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "fanout/base/text.h"
#include "fanout/client/internal/http2/connection.h"
#include "fanout/client/internal/policy/backoff.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

using Phase = Connection::Phase;

// After a failure, calls wait this long for the next try to connect, and then fail fast again.
constexpr auto kPatienceAfterFailure = std::chrono::milliseconds(250);

// A connection that ends this soon, unused, counts as one that failed.
constexpr auto kShortestLife = std::chrono::milliseconds(100);

// The connections to one address. Attempts wait in one queue, and at the end of each turn go to
// whichever connection has room.
class Http2Transport final : public Transport, Connection::Owner {
 public:
  Http2Transport(Scheduler& loop, Address address, std::shared_ptr<const Http2Options> options,
                 Callback changed)
      : loop_(loop),
        address_(std::move(address)),
        options_(std::move(options)),
        changed_(changed),
        keepalive_interval_(options_->keepalive_interval) {}

  ConnectionState state() const override { return state_; }
  absl::Status last_error() const override { return last_error_; }

  void connect() override {
    state_ = ConnectionState::kConnecting;
    if (failures_ > 0) loop_.set_timer(timer_, loop_.now() + kPatienceAfterFailure);
    request_flush();
  }

  Exchange* start(Attempt& attempt) override {
    if (queued_ >= options_->max_queued_calls && queued_ >= options_->max_queued_calls + room()) {
      return nullptr;
    }
    auto* stream = new Http2Stream(attempt, queued_);
    queue_.push_back(*stream);
    request_flush();
    return stream;
  }

 private:
  void request_flush() override { loop_.at_end_of_turn(flush_job_); }
  Duration& keepalive_interval() override { return keepalive_interval_; }

  void flush() {
    const TimePoint time = queue_.empty() ? TimePoint() : loop_.now();
    List<Http2Stream> expired;  // Their deadlines are about to fire.
    for (const auto& connection : connections_) {
      while (!queue_.empty() && connection->can_open()) {
        Http2Stream& stream = *queue_.pop_front();
        stream.attempt()->head().deadline <= time ? expired.push_back(stream)
                                                  : connection->open(stream, time);
      }
      connection->flush();
    }
    std::erase_if(connections_, [](const auto& c) { return c->phase() == Phase::kClosed; });
    add_connections();
    queue_.splice_back(expired);
    if (state_ != ConnectionState::kReady) return_queue();
  }

  void add_connections() {
    std::size_t wanted = 0;
    if (state_ == ConnectionState::kConnecting) {
      wanted = count(Phase::kOpening) == 0 ? 1 : 0;
    } else if (state_ == ConnectionState::kReady && !queue_.empty() && !timer_.armed()) {
      const std::size_t each = std::max<std::size_t>(stream_limit_, 1);
      const std::size_t coming = room() + (count(Phase::kOpening) * each);
      const std::size_t have = count(Phase::kOpening) + count(Phase::kOpen);
      wanted = std::min((std::max(queued_, coming) - coming + each - 1) / each,
                        std::max(options_->max_connections, have) - have);
    }
    for (; wanted > 0; --wanted) {
      connections_.push_back(
          std::make_unique<Connection>(loop_, address_, *options_, static_cast<Owner&>(*this)));
    }
  }

  void return_queue() {
    while (Http2Stream* stream = queue_.pop_front()) {
      std::unique_ptr<Http2Stream>(stream)->end(
          {absl::UnavailableError("the connection went before the call was sent"),
           Reach::kNotSent});
    }
  }

  void connection_changed(Connection& connection, Phase was, const absl::Status& cause) override {
    request_flush();
    if (connection.phase() == Phase::kOpen) {
      opened_at_ = loop_.now();
      stream_limit_ = connection.stream_limit();
      last_error_ = {};
      if (state_ != ConnectionState::kReady) timer_.cancel();
      return enter(ConnectionState::kReady);
    }
    if (was == Phase::kDraining) return;
    const bool failed =
        was == Phase::kOpening || (connection.unused() && loop_.now() - opened_at_ < kShortestLife);
    if (failed) {
      last_error_ = cause;
      loop_.set_timer(timer_, loop_.now() + reconnect_backoff(++failures_));
    } else {
      failures_ = 0;
      timer_.cancel();  // Another connection's back-off must not cut short the next try.
    }
    if (count(Phase::kOpen) > 0) return;
    if (count(Phase::kOpening) > 0) return enter(ConnectionState::kConnecting);
    enter(failed ? ConnectionState::kFailed : ConnectionState::kIdle);
  }

  // The back-off, or the patience with a reconnection, has run out.
  void timer_fired() {
    if (state_ == ConnectionState::kReady) return request_flush();
    enter(count(Phase::kOpening) > 0 ? ConnectionState::kFailed : ConnectionState::kIdle);
  }

  void enter(ConnectionState state) {
    if (std::exchange(state_, state) != state) changed_();
  }

  std::size_t count(Phase phase) const {
    return std::ranges::count(connections_, phase, &Connection::phase);
  }

  std::size_t room() const {
    std::size_t streams = 0;
    for (const auto& connection : connections_) streams += connection->free_streams();
    return streams;
  }

  Scheduler& loop_;
  const Address address_;
  const std::shared_ptr<const Http2Options> options_;
  const Callback changed_;
  ConnectionState state_ = ConnectionState::kIdle;
  absl::Status last_error_;
  int failures_ = 0;
  TimePoint opened_at_;
  std::size_t stream_limit_ = 0;  // Of the latest connection.
  Duration keepalive_interval_;
  List<Http2Stream> queue_;
  std::size_t queued_ = 0;
  std::vector<std::unique_ptr<Connection>> connections_;
  Timer timer_{Callback::to<&Http2Transport::timer_fired>(this)};
  Hook flush_job_{Callback::to<&Http2Transport::flush>(this)};
};

}  // namespace

TransportFactory http2_transports(std::shared_ptr<const Http2Options> shared) {
  return [shared = std::move(shared)](Scheduler& loop, const Address& address, Callback changed) {
    return std::make_unique<Http2Transport>(loop, address, shared, changed);
  };
}

}  // namespace fanout::internal
