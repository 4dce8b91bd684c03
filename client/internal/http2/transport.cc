#include "fanout/client/internal/http2/transport.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "fanout/client/internal/http2/connection.h"
#include "fanout/client/internal/wire/attempt_queue.h"
#include "fanout/client/internal/wire/connectivity.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

using Phase = Http2Connection::Phase;

// The connections to one address. Attempts wait in one queue, and at the end of each turn go to
// whichever connection has room.
class Http2Transport final : public Transport, Http2Connection::Owner, AttemptQueue::Owner {
 public:
  Http2Transport(const Http2Dialect& dialect, Scheduler& loop, Address address,
                 std::shared_ptr<const ConnectionOptions> options, Callback changed,
                 Http1Fallback* fallback)
      : dialect_(dialect),
        loop_(loop),
        address_(std::move(address)),
        options_(std::move(options)),
        fallback_(fallback),
        connectivity_(loop, changed, Callback::to<&Http2Transport::request_flush>(this)),
        keepalive_interval_(options_->keepalive_interval) {}

  ConnectionState state() const override { return connectivity_.state(); }
  absl::Status last_error() const override { return connectivity_.last_error(); }

  void connect() override {
    connectivity_.connect();
    request_flush();
  }

  Exchange* carry(Attempt& attempt) override {
    // Those that a connection will take at the end of this turn do not count as queued.
    const std::size_t limit = options_->max_queued_calls;
    if (queue_.size() >= limit && queue_.size() >= limit + room()) return nullptr;
    Http2Stream* stream = dialect_.new_stream(attempt, queue_).release();
    queue_.push(*stream);
    return stream;
  }

 private:
  void request_flush() override { loop_.at_end_of_turn(flush_job_); }
  bool has_queued_streams() const override { return !queue_.empty(); }
  Duration& keepalive_interval() override { return keepalive_interval_; }
  Http1Fallback* fallback() override { return fallback_; }

  std::string queue_waits_for() const override {
    if (room() > 0) return "its connection to take it";
    if (connectivity_.open() < options_->max_http2_connections) return "another connection";
    return absl::StrCat("a stream: the server allows ", stream_limit_,
                        " on each of max_connections (", options_->max_http2_connections, ")");
  }

  void flush() {
    const TimePoint time = queue_.empty() ? TimePoint() : loop_.now();
    for (const auto& connection : connections_) {
      if (!queue_.empty()) fill(*connection, time);
      connection->flush();
    }
    queue_.end_round();
    std::erase_if(connections_, [](const auto& c) { return c->phase() == Phase::kClosed; });
    for (std::size_t wanted = connections_wanted(); wanted > 0; --wanted) dial();
    if (state() != ConnectionState::kReady) queue_.return_all();
  }

  void fill(Http2Connection& connection, TimePoint time) {
    const std::size_t room_elsewhere = room() - connection.free_streams();
    while (connection.can_open(time)) {
      auto* stream =
          static_cast<Http2Stream*>(queue_.take(room_elsewhere + connection.free_streams(), time));
      if (stream == nullptr) return;
      connection.open(*stream, time);
    }
  }

  // One to begin with. Then as many as the queue needs, if each allows what the latest did.
  std::size_t connections_wanted() const {
    const std::size_t dialing = connectivity_.dialing();
    if (state() == ConnectionState::kConnecting) return dialing == 0 ? 1 : 0;
    if (state() != ConnectionState::kReady || queue_.empty() || connectivity_.pausing()) return 0;
    const std::size_t each = std::max<std::size_t>(stream_limit_, 1);
    const std::size_t provided_for = room() + (dialing * each);
    const std::size_t existing = dialing + connectivity_.open();
    if (queue_.size() <= provided_for || existing >= options_->max_http2_connections) return 0;
    return std::min((queue_.size() - provided_for + each - 1) / each,
                    options_->max_http2_connections - existing);
  }

  void dial() {
    connections_.push_back(std::make_unique<Http2Connection>(
        loop_, address_, *options_, dialect_.new_headers(*options_, address_),
        static_cast<Http2Connection::Owner&>(*this)));
    connectivity_.dial_started();
  }

  void connection_changed(Http2Connection& connection, Phase was,
                          const absl::Status& cause) override {
    request_flush();
    if (connection.phase() == Phase::kOpen) {
      stream_limit_ = connection.stream_limit();
      connectivity_.dial_succeeded();
    } else if (was == Phase::kOpening) {
      connectivity_.dial_failed(cause);
    } else if (was == Phase::kOpen) {
      connectivity_.connection_ended(cause, /*used=*/!connection.unused());
    }
  }

  // How many more streams the connections could open.
  std::size_t room() const {
    std::size_t streams = 0;
    for (const auto& connection : connections_) streams += connection->free_streams();
    return streams;
  }

  const Http2Dialect dialect_;
  Scheduler& loop_;
  const Address address_;
  const std::shared_ptr<const ConnectionOptions> options_;
  Http1Fallback* const fallback_;
  Connectivity connectivity_;
  std::size_t stream_limit_ = 0;  // Of the latest connection.
  Duration keepalive_interval_;
  AttemptQueue queue_{*this};
  std::vector<std::unique_ptr<Http2Connection>> connections_;
  Hook flush_job_{Callback::to<&Http2Transport::flush>(this)};
};

}  // namespace

std::unique_ptr<Transport> make_http2_transport(const Http2Dialect& dialect, Scheduler& loop,
                                                const Address& address,
                                                std::shared_ptr<const ConnectionOptions> options,
                                                Callback changed, Http1Fallback* fallback) {
  return std::make_unique<Http2Transport>(dialect, loop, address, std::move(options), changed,
                                          fallback);
}

}  // namespace fanout::internal
