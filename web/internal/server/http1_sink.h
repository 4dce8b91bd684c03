#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/base/hook.h"
#include "fanout/base/spares.h"
#include "fanout/loop/internal/scheduler/timer.h"
#include "fanout/loop/internal/wait_list.h"
#include "fanout/web/internal/server/http1.h"
#include "fanout/web/sink.h"

namespace fanout::internal {
class Scheduler;
}

namespace fanout::web::internal {

// Frames one HTTP/1 response and queues it for a socket. It closes the socket if the client takes
// nothing for `write_timeout`. A subclass does the writing. Call finish() before destroying it.
class Http1Sink : public Sink {
 public:
  Http1Sink(fanout::internal::Scheduler& scheduler, Http1Framer framer, Duration write_timeout)
      : scheduler_(scheduler), framer_(framer), write_timeout_(write_timeout) {}

  Http1Framer& framer() { return framer_; }

  void start(int status, const Headers& headers, std::optional<std::size_t> length) final;
  void write(std::string_view bytes, bool last) final;
  void abort() final;
  void drain() final;

  // Closes the socket in the middle of the response, in such a way that the client can tell.
  void cut();

  // Suspends until all has been sent. True if the connection can carry another request.
  bool finish();

 protected:
  // Ends the write that start_write() began.
  void write_ended(bool failed, std::size_t size);

 private:
  enum class State : std::uint8_t { kIdle, kSending, kBroken };

  // Writes as much as needs no waiting, which may be nothing, and returns how much that was.
  virtual std::size_t write_now(std::string_view bytes) = 0;
  virtual void start_write(std::string_view bytes) = 0;
  virtual int descriptor() = 0;
  virtual void close() = 0;

  void send_queued();
  void send_rest();
  void watch_progress();
  void check_progress();
  void stop_sending(State state);

  fanout::internal::Scheduler& scheduler_;
  Http1Framer framer_;
  Duration write_timeout_;
  State state_ = State::kIdle;
  bool is_aborted_ = false;

  std::string sending_;  // Must not move while a write is pending.
  std::size_t sent_ = 0;
  std::string queued_;
  fanout::internal::spares::BufferLoan loan_{queued_};
  fanout::internal::WaitList on_sent_;

  fanout::internal::Timer timer_{fanout::internal::Callback::to<&Http1Sink::check_progress>(this)};
  std::optional<std::size_t> unacknowledged_;  // As of the last check.
  int checks_without_progress_ = 0;
};

}  // namespace fanout::web::internal
