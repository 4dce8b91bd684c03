#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/loop/internal/wait_list.h"
#include "fanout/web/internal/server/backlog.h"
#include "fanout/web/internal/server/http1_framer.h"
#include "fanout/web/sink.h"

namespace fanout::web::internal {

// Writes one HTTP/1 response to a stream that is the user's, and so cannot be a Pipe: see beast.h.
// It closes the socket if the client takes nothing for `write_timeout`. Call finish() at the end.
class StreamSink : public Sink, Backlog {
 public:
  StreamSink(fanout::internal::Scheduler& scheduler, Http1Framer framer, Duration write_timeout)
      : framer_(framer), backlogs_(scheduler, write_timeout) {}

  void start(int status, const Headers& headers, std::optional<std::size_t> length) final;
  void write(std::string_view bytes, bool last) final;
  void abort() final { is_aborted_ = true; }
  void drain() final;

  // Suspends until all has been sent. True if the connection can carry another request.
  bool finish();

 protected:
  // Ends the write that start_write() began.
  void write_ended(bool failed, std::size_t size);

 private:
  enum class State : std::uint8_t { kIdle, kSending, kBroken };

  virtual void start_write(std::string_view bytes) = 0;
  virtual int descriptor() = 0;
  virtual void close() = 0;

  std::uint64_t measure_progress() final;
  void cut() final;
  void send_more();

  Http1Framer framer_;
  Backlogs backlogs_;
  State state_ = State::kIdle;
  bool is_aborted_ = false;
  std::string sending_;  // Must not move while a write is pending.
  std::string_view unsent_;
  std::string queued_;
  std::uint64_t written_ = 0;
  int blind_checks_ = 0;
  fanout::internal::WaitList on_sent_;
};

}  // namespace fanout::web::internal
