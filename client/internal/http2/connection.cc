#include "fanout/client/internal/http2/connection.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <new>

#include "fanout/base/text.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/net/grpc/wire_text.h"
#include "fanout/net/http2/frame.h"

namespace fanout::internal {
namespace {

// Streams are held back one by one, so the connection's own window never needs to.
constexpr std::int32_t kConnectionWindow = 1 << 30;
constexpr std::uint32_t kLargestFrame = 1 << 20;

// What every server takes.
constexpr std::size_t kLargestFrameSent = 1 << 14;

// For a server that sets no limit.
constexpr std::size_t kMostStreams = 1 << 14;

constexpr std::string_view kBrokenRules = "the server broke HTTP/2's rules";

}  // namespace

Connection::Connection(Scheduler& loop, const Address& address, const ConnectionOptions& options,
                       std::unique_ptr<RequestHeaders> headers, Owner& owner)
    : loop_(loop),
      options_(options),
      owner_(owner),
      headers_(std::move(headers)),
      session_(new_session()),
      keepalive_(loop, owner.keepalive_interval(), options.keepalive_timeout, *this),
      pipe_(std::make_unique<Pipe>(
          loop, address,
          options.for_pipe(address, owner.fallback() != nullptr ? "\2h2\10http/1.1" : "\2h2"),
          static_cast<Pipe::Listener&>(*this))) {
  // Each call applies its own max_metadata_bytes, which with() may raise above the service's.
  const auto header_list_bytes = static_cast<std::uint32_t>(
      std::clamp<std::size_t>(options.max_metadata_bytes, HeaderFilter::kLongestString, INT32_MAX));
  const std::array<nghttp2_settings_entry, 4> settings = {{
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindow},
      {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, kLargestFrame},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, header_list_bytes},
  }};
  nghttp2_submit_settings(session_.get(), NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_.get(), NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
  loop.set_timer(connect_timer_, after(loop.now(), options.connect_timeout));
}

Connection::~Connection() {
  while (const Http2Stream* stream = streams_.pop_front()) delete stream;
}

void Connection::open(Http2Stream& stream, TimePoint time) {
  headers_->list(stream, time);
  if (headers_->list_bytes() > header_list_limit_) {
    // Some servers would drop the whole connection for it.
    return std::unique_ptr<Http2Stream>(&stream)->end(
        not_started(too_large("request metadata of", headers_->list_bytes(),
                              "the server's SETTINGS_MAX_HEADER_LIST_SIZE", header_list_limit_)));
  }
  const nghttp2_data_provider body = body_of(stream);
  const std::int32_t id = nghttp2_submit_request(session_.get(), nullptr, nullptr, 0,
                                                 stream.has_body() ? &body : nullptr, &stream);
  if (id < 0) throw std::bad_alloc();
  stream.opened(*this, id);
  streams_.push_back(stream);
  ++stream_count_;
  keepalive_.call_sent(time);
  write_headers();
  serialize();
  if (++streams_opened_ == options_.max_calls_per_connection) enter(Phase::kDraining, {});
}

// nghttp2 was given the new stream with no headers. It sends its HEADERS frame after control frames
// only, and RequestHeaders' block takes that frame's place.
void Connection::write_headers() {
  for (std::string_view frame = next_frame(); !frame.empty(); frame = next_frame()) {
    if (const FrameHeader header = FrameHeader::parse(frame); header.type == NGHTTP2_HEADERS) {
      return append_header_frames(headers_->encode(), header, kLargestFrameSent, *pipe_);
    }
    pipe_->append(frame);
  }
  if (phase_ != Phase::kClosed) fail(kBrokenRules);  // Or nghttp2 would not have ended the session.
}

// While the socket is blocked, frames stay with nghttp2, and new streams in the transport's queue.
void Connection::serialize() {
  while (pipe_->writable()) {
    const std::string_view frame = next_frame();
    if (frame.empty()) return;
    pipe_->append(frame);
    if (pipe_->buffered() >= kWriteBytes) pipe_->flush();
  }
}

// Empty if nghttp2 has nothing to send, or has failed.
std::string_view Connection::next_frame() {
  const std::uint8_t* bytes = nullptr;
  const ssize_t size = nghttp2_session_mem_send(session_.get(), &bytes);
  if (size < 0) fail(nghttp2_strerror(static_cast<int>(size)));
  return size > 0 ? view(bytes, size) : std::string_view();
}

void Connection::flush() {
  if (phase_ == Phase::kClosed || !pipe_->writable()) return;
  serialize();
  pipe_->flush();
  if (phase_ == Phase::kDraining && streams_.empty()) {
    close({});
  } else if (phase_ != Phase::kClosed && nghttp2_session_want_read(session_.get()) == 0) {
    fail(kBrokenRules);
  }
}

void Connection::reset(std::int32_t id) {
  // The call is about to free its request, which the pipe may have borrowed.
  if (pipe_->has_loans()) pipe_->flush();
  nghttp2_submit_rst_stream(session_.get(), NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
  owner_.request_flush();
}

void Connection::give_up(std::int32_t id) {
  reset(id);
  keepalive_.call_given_up();
}

void Connection::resume(std::int32_t id) {
  nghttp2_session_resume_data(session_.get(), id);
  owner_.request_flush();
}

void Connection::acknowledge(std::int32_t id, std::size_t bytes) {
  nghttp2_session_consume_stream(session_.get(), id, bytes);
  owner_.request_flush();
}

void Connection::pipe_opened() {
  if (!options_.tls || pipe_->protocol() == "h2") return owner_.request_flush();
  Http1Fallback* fallback = owner_.fallback();
  if (fallback == nullptr)
    return fail("the server speaks TLS, but does not offer HTTP/2 (ALPN h2)");
  fallback->take_over(std::move(pipe_));
  close(absl::UnavailableError("the server chose HTTP/1.1"));
}

void Connection::pipe_received(std::string_view bytes) {
  keepalive_.bytes_received();
  receiving_ = nullptr;
  if (phase_ == Phase::kOpening && bytes.starts_with("HTTP/1.")) {
    return fail("the server answered in HTTP/1, and this service needs HTTP/2");
  }
  if (const absl::Status status = filter_.feed(bytes); !status.ok()) {
    return fail(to_std(status.message()));
  }
  nghttp2_session_consume_connection(session_.get(), std::exchange(data_bytes_, 0));
  pipe_->expect(receiving_ != nullptr ? receiving_->bytes_to_come() : 0);
  // Most replies leave nothing to write, and a turn that is not needed costs a system call.
  if (phase_ != Phase::kOpen || owner_.has_queued_streams() ||
      nghttp2_session_want_write(session_.get()) != 0) {
    owner_.request_flush();
  }
}

bool Connection::filtered(std::string_view bytes) {
  const ssize_t result = nghttp2_session_mem_recv(
      session_.get(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  if (result < 0) fail(nghttp2_strerror(static_cast<int>(result)));
  return result >= 0;
}

void Connection::header_too_large(std::int32_t stream_id, std::size_t bytes) {
  Http2Stream* stream = find_stream(stream_id);
  if (stream == nullptr || stream->attempt() == nullptr) return;
  const std::size_t limit = stream->attempt()->head().max_metadata_bytes;
  stream->fail(limit < bytes ? too_large("reply header of", bytes, "max_metadata_bytes", limit)
                             : too_large("reply header of", bytes, "the limit on one header",
                                         HeaderFilter::kLongestString));
}

void Connection::fail(std::string_view cause) {
  const bool opening = phase_ == Phase::kOpening;
  close(absl::UnavailableError(
      absl::StrCat(opening ? "cannot connect: " : "the connection was lost: ", to_absl(cause),
                   goaway_reason_.empty() ? "" : absl::StrCat(" (GOAWAY ", goaway_reason_, ")"),
                   opening ? pipe_->connect_hint() : "")));
}

void Connection::frame_received(const nghttp2_frame& frame) {
  if (frame.hd.type == NGHTTP2_GOAWAY) {
    goaway_received(frame.goaway);
  } else if (frame.hd.type == NGHTTP2_SETTINGS) {
    settings_received();
  }
}

void Connection::settings_received() {
  const auto setting = [&](nghttp2_settings_id id) -> std::size_t {
    return nghttp2_session_get_remote_settings(session_.get(), id);
  };
  stream_limit_ = std::min(kMostStreams, setting(NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS));
  header_list_limit_ = setting(NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE);
  headers_->set_table_limit(setting(NGHTTP2_SETTINGS_HEADER_TABLE_SIZE));
  connect_timer_.cancel();
  enter(Phase::kOpen, {});
}

void Connection::goaway_received(const nghttp2_goaway& goaway) {
  const std::string_view detail = view(goaway.opaque_data, goaway.opaque_data_len).substr(0, 200);
  if (goaway.error_code == NGHTTP2_ENHANCE_YOUR_CALM && detail == "too_many_pings") {
    Duration& interval = owner_.keepalive_interval();
    interval = 2 * std::min(interval, Duration::max() / 2);
  }
  last_processed_id_ = goaway.last_stream_id;
  goaway_reason_ = absl::StrCat(nghttp2_http2_strerror(goaway.error_code),
                                detail.empty() ? "" : " ", to_absl(detail));
  enter(Phase::kDraining,
        absl::UnavailableError(absl::StrCat("the server sent GOAWAY ", goaway_reason_)));
}

void Connection::stream_closed(Http2Stream& stream, std::uint32_t error) {
  // The pipe may have borrowed this attempt's request, which must be written before it is freed.
  if (pipe_->has_loans()) pipe_->flush();
  const std::unique_ptr<Http2Stream> owner(&stream);
  stream.unlink();
  --stream_count_;
  receiving_ = nullptr;
  if (stream.attempt() == nullptr) return;
  Outcome outcome{status_of_reset(error)};
  // Servers cancel a call at its deadline, and sockets are read before timers fire.
  if (error == NGHTTP2_CANCEL && stream.attempt()->head().deadline <= loop_.now()) {
    outcome.status = absl::DeadlineExceededError("the server reset the call at its deadline");
    outcome.blame = Blame::kRequest;
  }
  if (error == NGHTTP2_REFUSED_STREAM && !stream.reply_begun()) {
    outcome.reach = stream.id() > last_processed_id_ ? Reach::kPassedOver : Reach::kRefused;
  }
  stream.end(std::move(outcome));
}

void Connection::connect_timed_out() { fail(options_.connect_timed_out()); }

void Connection::send_ping() {
  nghttp2_submit_ping(session_.get(), NGHTTP2_FLAG_NONE, nullptr);
  owner_.request_flush();
}

void Connection::stop_using(std::string_view cause) {
  enter(Phase::kDraining,
        absl::UnavailableError(absl::StrCat("the connection was replaced: ", to_absl(cause))));
}

void Connection::enter(Phase phase, const absl::Status& cause) {
  if (phase > phase_) owner_.connection_changed(*this, std::exchange(phase_, phase), cause);
}

void Connection::close(const absl::Status& cause) {
  if (pipe_) pipe_->close();
  connect_timer_.cancel();
  keepalive_.stop();
  receiving_ = nullptr;
  enter(Phase::kClosed, cause);
  // The session is not used again. Ending one attempt may cancel another, which stays listed.
  while (Http2Stream* stream = streams_.pop_front()) {
    std::unique_ptr<Http2Stream>(stream)->end({.status = cause, .connection_lost = true});
  }
}

}  // namespace fanout::internal
