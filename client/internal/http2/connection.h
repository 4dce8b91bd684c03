#pragma once

#include <absl/status/status.h>
#include <nghttp2/nghttp2.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "fanout/client/internal/http2/keepalive.h"
#include "fanout/client/internal/http2/request_headers.h"
#include "fanout/client/internal/http2/stream.h"
#include "fanout/client/internal/http2/transport.h"
#include "fanout/client/internal/wire/connection_options.h"
#include "fanout/loop/internal/scheduler/timer.h"
#include "fanout/net/http2/header_filter.h"
#include "fanout/net/pipe.h"

namespace fanout::internal {

// One HTTP/2 connection: an nghttp2 session on a Pipe, and its open streams.
class Connection final : Pipe::Listener, HeaderFilter::Listener, Keepalive::Owner {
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
    virtual bool has_queued_streams() const = 0;

    // Shared by its connections, since a server's complaint about one holds for the next.
    virtual Duration& keepalive_interval() = 0;

    // Null if only HTTP/2 will do.
    virtual Http1Fallback* fallback() = 0;

   protected:
    ~Owner() = default;
  };

  // How much of its replies a stream may have on their way, unread.
  static constexpr std::uint32_t kStreamWindow = 2 << 20;

  Connection(Scheduler& loop, const Address& address, const ConnectionOptions& options,
             std::unique_ptr<RequestHeaders> headers, Owner& owner);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  Phase phase() const { return phase_; }
  bool unused() const { return streams_opened_ == 0; }

  // How many streams it may have, and how many more than it has.
  std::size_t stream_limit() const { return stream_limit_; }
  std::size_t free_streams() const {
    return phase_ == Phase::kOpen && stream_count_ < stream_limit_ ? stream_limit_ - stream_count_
                                                                   : 0;
  }

  // Whether it could send a stream at once. Ask only with one to send, since this may test a
  // connection that has long been silent.
  bool can_open(TimePoint time) {
    return free_streams() > 0 && pipe_->writable() && keepalive_.admits_calls(time);
  }

  // Takes over `stream`, which is in no list. Its request leaves with the next flush() at the
  // latest. One with more headers than the server takes fails instead.
  void open(Http2Stream& stream, TimePoint time);
  void flush();

  // For its streams.
  void reset(std::int32_t id);
  void give_up(std::int32_t id);  // Resets a stream whose call no longer waits for it.
  void resume(std::int32_t id);
  void acknowledge(std::int32_t id, std::size_t bytes);

 private:
  struct Callbacks;

  // A turn's frames leave in one write, unless there are more than this.
  static constexpr std::size_t kWriteBytes = std::size_t{256} << 10;

  static std::string_view view(const std::uint8_t* bytes, std::size_t size) {
    return {reinterpret_cast<const char*>(bytes), size};
  }

  nghttp2_session* new_session();
  static nghttp2_data_provider body_of(Http2Stream& stream);
  Http2Stream* find_stream(std::int32_t id);

  void pipe_opened() override;
  void pipe_writable() override { owner_.request_flush(); }
  void pipe_received(std::string_view bytes) override;
  void pipe_failed(std::string_view cause, bool /*orderly*/) override { fail(cause); }

  bool filtered(std::string_view bytes) override;
  void header_too_large(std::int32_t stream_id, std::size_t bytes) override;

  bool has_streams() const override { return !streams_.empty(); }
  void send_ping() override;
  void release_calls() override { owner_.request_flush(); }
  void stop_using(std::string_view cause) override;
  void found_dead(std::string_view cause) override { fail(cause); }

  void write_headers();
  void serialize();
  std::string_view next_frame();
  void prefetch_after(const Http2Stream& stream) const;
  void frame_received(const nghttp2_frame& frame);
  void settings_received();
  void goaway_received(const nghttp2_goaway& goaway);
  void stream_closed(Http2Stream& stream, std::uint32_t error);
  void connect_timed_out();
  void fail(std::string_view cause);
  void enter(Phase phase, const absl::Status& cause);
  void close(const absl::Status& cause);

  Scheduler& loop_;
  const ConnectionOptions& options_;
  Owner& owner_;
  Phase phase_ = Phase::kOpening;
  const std::unique_ptr<RequestHeaders> headers_;
  std::unique_ptr<nghttp2_session, FreeWith<nghttp2_session_del>> session_;
  List<Http2Stream> streams_;
  Http2Stream* receiving_ = nullptr;  // The last that was looked up.
  std::size_t data_bytes_ = 0;  // Of the current read, to give back to the connection's window.
  std::size_t stream_count_ = 0;
  std::size_t streams_opened_ = 0;
  std::size_t stream_limit_ = 0;  // These two are the server's SETTINGS.
  std::size_t header_list_limit_ = 0;
  std::int32_t last_processed_id_ = INT32_MAX;
  std::string goaway_reason_;  // From the server's GOAWAY, or ours.
  HeaderFilter filter_{*this};
  Keepalive keepalive_;
  Timer connect_timer_{Callback::to<&Connection::connect_timed_out>(this)};
  std::unique_ptr<Pipe> pipe_;  // Null once a fallback has taken it.
};

}  // namespace fanout::internal
