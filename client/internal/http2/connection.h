#pragma once

#include <absl/status/status.h>
#include <nghttp2/nghttp2.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "fanout/client/internal/http2/request_headers.h"
#include "fanout/client/internal/http2/stream.h"
#include "fanout/client/internal/wire/pipe.h"
#include "fanout/loop/internal/timer.h"

namespace fanout::internal {

// What all of a service's HTTP/2 connections have in common.
struct Http2Options {
  std::string authority;
  std::shared_ptr<TlsContext> tls;  // Null for plaintext.
  std::size_t max_connections;
  std::size_t max_queued_calls;
  std::size_t max_calls_per_connection;
  Duration connect_timeout;
  Duration keepalive_interval;
  Duration keepalive_timeout;
};

// One HTTP/2 connection: an nghttp2 session on a Pipe, and its open streams.
class Connection final : Pipe::Listener {
 public:
  enum class Phase : std::uint8_t {
    kOpening,  // Until the server's first SETTINGS.
    kOpen,
    kDraining,  // It opens no more streams.
    kClosed,
  };

  // It may not destroy the connection from within these.
  class Owner {
   public:
    // The connection has left `was`. `cause` is OK if that is in the ordinary course of things.
    virtual void connection_changed(Connection& connection, Phase was,
                                    const absl::Status& cause) = 0;

    // flush() or open() may now have something to do.
    virtual void request_flush() = 0;

    // Shared by its connections, since a server's complaint about one holds for the next.
    virtual Duration& keepalive_interval() = 0;

   protected:
    ~Owner() = default;
  };

  // How much of its replies a stream may have on their way, unread.
  static constexpr std::uint32_t kStreamWindow = 2 << 20;

  Connection(Scheduler& loop, const Address& address, const Http2Options& options, Owner& owner);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  Phase phase() const { return phase_; }
  bool unused() const { return streams_opened_ == 0; }

  // How many more streams it may have now, and whether it could send one at once.
  std::size_t free_streams() const;
  std::size_t stream_limit() const;
  bool can_open() const { return free_streams() > 0 && pipe_.writable(); }

  // Takes over `stream`, which is in no list. Its request leaves with the next flush() at the
  // latest.
  void open(Http2Stream& stream, TimePoint time);
  void flush();

  // For its streams.
  void reset(std::int32_t id);
  void resume(std::int32_t id);
  void acknowledge(std::int32_t id, std::size_t bytes);

 private:
  struct Callbacks;

  void pipe_writable() override { owner_.request_flush(); }
  void pipe_received(std::string_view bytes) override;
  void pipe_failed(std::string_view cause) override;

  void serialize();
  void prefetch_after(const Http2Stream& stream) const;
  void frame_received(const nghttp2_frame& frame);
  void goaway_received(const nghttp2_goaway& goaway);
  void stream_closed(Http2Stream& stream, std::uint32_t error);
  void timer_fired();
  void watch_for_silence();
  void enter(Phase phase, const absl::Status& cause);
  void close(const absl::Status& cause);

  Scheduler& loop_;
  const Http2Options& options_;
  Owner& owner_;
  Phase phase_ = Phase::kOpening;
  RequestHeaders headers_;
  std::unique_ptr<nghttp2_session, FreeWith<nghttp2_session_del>> session_;
  List<Http2Stream> streams_;
  Http2Stream* receiving_ = nullptr;  // The last that was looked up.
  std::size_t stream_count_ = 0;
  std::size_t streams_opened_ = 0;
  std::int32_t last_processed_id_ = INT32_MAX;
  std::string farewell_;  // What the server's GOAWAY, or ours, gave as the reason.
  bool heard_ = false;    // Anything, since the timer was set.
  bool pinged_ = false;
  Timer timer_{Callback::to<&Connection::timer_fired>(this)};
  Pipe pipe_;
};

}  // namespace fanout::internal
