#pragma once

#include <absl/status/status.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "fanout/client/internal/http/http1_reader.h"
#include "fanout/client/internal/wire/attempt_queue.h"
#include "fanout/client/internal/wire/connection_options.h"
#include "fanout/loop/internal/scheduler/timer.h"
#include "fanout/net/pipe.h"

namespace fanout::internal {

class Http1Connection;

// The calls of one method to one replica.
struct MethodLane {
  explicit MethodLane(AttemptQueue::Owner& owner) : queue(owner) {}

  AttemptQueue queue;
  std::size_t connections = 0;  // That carry one now.
};

// An attempt on HTTP/1.1. It waits in its lane, and then belongs to a connection.
class Http1Exchange final : public QueuedExchange {
 public:
  Http1Exchange(Attempt& attempt, MethodLane& lane, std::uint64_t number)
      : QueuedExchange(attempt, lane.queue), lane_(lane), number_(number) {}
  ~Http1Exchange() override {
    if (connection_ != nullptr) --lane_.connections;
  }

  std::uint64_t number() const { return number_; }  // In the order of arrival at the pool.

  void sent_on(Http1Connection& connection) {
    connection_ = &connection;
    ++lane_.connections;
  }

 private:
  void resume_sending() override;
  void pause_receiving(bool /*paused*/) override {}
  std::string waiting_for() const override;
  bool cancel() override;

  MethodLane& lane_;
  const std::uint64_t number_;
  Http1Connection* connection_ = nullptr;  // Null while it is queued.
};

// One HTTP/1.1 connection. It carries one request at a time, and is used again only after a reply
// that was read to its very end. So no call can get the reply to another.
class Http1Connection final : Pipe::Listener {
 public:
  enum class Phase : std::uint8_t { kOpening, kIdle, kBusy, kClosed };

  // It may not destroy the connection from within these.
  class Owner {
   public:
    // The connection has left `was`, and is now idle or closed.
    virtual void connection_changed(Http1Connection& connection, Phase was,
                                    const absl::Status& cause) = 0;

    // A kept connection turned out to be closed when it was used.
    virtual void found_stale() = 0;

   protected:
    ~Owner() = default;
  };

  // Dials, unless it is given an `open` pipe. Then it begins idle, and tells nobody.
  Http1Connection(Scheduler& loop, const Address& address, const ConnectionOptions& options,
                  Owner& owner, std::unique_ptr<Pipe> open = nullptr);

  Phase phase() const { return phase_; }
  bool unused() const { return requests_ == 0; }

  // These two are for an idle connection. The first may close it.
  bool is_fit_for(Attempt& attempt, TimePoint time);
  void send(std::unique_ptr<Http1Exchange> exchange);

  // Closes it, and deletes its exchange without a word to the attempt.
  void close(const absl::Status& cause = {});

 private:
  void pipe_opened() override { become_idle(); }
  void pipe_writable() override {}
  void pipe_received(std::string_view bytes) override;
  void pipe_failed(std::string_view cause, bool orderly) override;

  void become_idle();
  void reply_received();
  void fail(Outcome outcome);
  void timer_fired();

  Scheduler& loop_;
  const ConnectionOptions& options_;
  Owner& owner_;
  const std::string authority_;
  Phase phase_ = Phase::kOpening;
  std::size_t requests_ = 0;
  Duration idle_limit_;
  TimePoint idle_until_;
  std::unique_ptr<Http1Exchange> exchange_;  // While it is busy.
  Http1ReplyReader reader_;
  Timer timer_{Callback::to<&Http1Connection::timer_fired>(this)};
  std::unique_ptr<Pipe> pipe_;
};

}  // namespace fanout::internal
