// The half of Connection that makes its nghttp2 session, and that nghttp2 calls back.

#include <absl/strings/str_cat.h>

#include <cstring>
#include <new>
#include <span>

#include "fanout/base/spares.h"
#include "fanout/base/text.h"
#include "fanout/client/internal/http2/connection.h"
#include "fanout/net/http2/frame.h"

namespace fanout::internal {
namespace {

void prefetch(std::span<const std::byte> memory) {
  constexpr std::size_t kLine = 64;
  for (std::size_t at = 0; at < memory.size(); at += kLine) __builtin_prefetch(&memory[at]);
}

}  // namespace

// nghttp2's way in. An exception must not pass through it, and the only one possible is bad_alloc.
struct Connection::Callbacks {
  static Connection& self(void* data) { return *static_cast<Connection*>(data); }

  static Http2Stream* find(void* data, std::int32_t id) { return self(data).find_stream(id); }

  static int header(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                    const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                    std::size_t value_size, std::uint8_t /*flags*/, void* data) noexcept {
    if (Http2Stream* stream = find(data, frame->hd.stream_id)) {
      stream->header_received(view(name, name_size), view(value, value_size));
    }
    return 0;
  }

  static int chunk(nghttp2_session* /*session*/, std::uint8_t /*flags*/, std::int32_t id,
                   const std::uint8_t* bytes, std::size_t size, void* data) noexcept {
    self(data).data_bytes_ += size;
    if (Http2Stream* stream = find(data, id)) stream->data_received(view(bytes, size));
    return 0;
  }

  static int frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) noexcept {
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) {
      self(data).frame_received(*frame);
    } else if (Http2Stream* stream = find(data, frame->hd.stream_id)) {
      self(data).keepalive_.reply_received();
      const bool end_of_stream = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
      if (frame->hd.type == NGHTTP2_HEADERS) {
        stream->headers_ended(end_of_stream);
      } else if (end_of_stream) {
        stream->data_ended();
      }
    }
    return 0;
  }

  static int frame_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                        void* data) noexcept {
    if (frame->hd.type == NGHTTP2_GOAWAY) {
      self(data).goaway_reason_ =
          absl::StrCat(nghttp2_http2_strerror(frame->goaway.error_code), " ",
                       to_absl(view(frame->goaway.opaque_data, frame->goaway.opaque_data_len)));
    }
    return 0;
  }

  static int closed(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t error,
                    void* data) noexcept {
    if (Http2Stream* stream = find(data, id)) self(data).stream_closed(*stream, error);
    return 0;
  }

  static ssize_t fill(nghttp2_session* /*session*/, std::int32_t /*id*/, std::uint8_t* frame,
                      std::size_t size, std::uint32_t* flags, nghttp2_data_source* source,
                      void* /*data*/) noexcept {
    auto& stream = *static_cast<Http2Stream*>(source->ptr);
    if (stream.can_lend(size)) {
      *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
      return static_cast<ssize_t>(size);
    }
    bool last = false;
    const auto filled = stream.fill({frame, size}, last);
    if (last) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return filled ? static_cast<ssize_t>(*filled) : ssize_t{NGHTTP2_ERR_DEFERRED};
  }

  // Follows at once on a fill() that copied nothing.
  static int lend(nghttp2_session* /*session*/, nghttp2_frame* /*frame*/,
                  const std::uint8_t* header, std::size_t size, nghttp2_data_source* source,
                  void* data) noexcept {
    Pipe& pipe = *self(data).pipe_;
    pipe.append(view(header, FrameHeader::kBytes));
    pipe.lend(static_cast<Http2Stream*>(source->ptr)->lend(size));
    if (pipe.buffered() >= kWriteBytes) pipe.flush();
    return pipe.writable() ? 0 : NGHTTP2_ERR_PAUSE;
  }
};

nghttp2_session* Connection::new_session() {
  nghttp2_session_callbacks* callbacks = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
  const std::unique_ptr<nghttp2_session_callbacks, FreeWith<nghttp2_session_callbacks_del>>
      callbacks_owner(callbacks);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::header);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::chunk);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::frame);
  nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, Callbacks::frame_sent);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::closed);
  nghttp2_session_callbacks_set_send_data_callback(callbacks, Callbacks::lend);

  nghttp2_option* options = nullptr;
  if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
  const std::unique_ptr<nghttp2_option, FreeWith<nghttp2_option_del>> options_owner(options);
  nghttp2_option_set_no_auto_window_update(options, 1);
  // Each ResponseReader applies its own rules instead. gRPC's allow spaces around grpc-message.
  nghttp2_option_set_no_http_messaging(options, 1);

  nghttp2_session* session = nullptr;
  nghttp2_mem memory{
      .mem_user_data = nullptr,
      .malloc = [](std::size_t bytes, void*) { return spares::allocate(bytes); },
      .free = [](void* block, void*) { spares::release(block); },
      .calloc =
          [](std::size_t count, std::size_t each, void*) {
            void* block = spares::allocate(count * each);
            return block != nullptr ? std::memset(block, 0, count * each) : nullptr;
          },
      .realloc = [](void* block, std::size_t bytes,
                    void*) { return spares::reallocate(block, bytes); },
  };
  if (nghttp2_session_client_new3(&session, callbacks, this, options, &memory) != 0) {
    throw std::bad_alloc();
  }
  return session;
}

nghttp2_data_provider Connection::body_of(Http2Stream& stream) {
  return {{.ptr = &stream}, Callbacks::fill};
}

// Null if it has closed.
Http2Stream* Connection::find_stream(std::int32_t id) {
  if (receiving_ == nullptr || receiving_->id() != id) {
    receiving_ =
        static_cast<Http2Stream*>(nghttp2_session_get_stream_user_data(session_.get(), id));
    if (receiving_ != nullptr) prefetch_after(*receiving_);
  }
  return receiving_;
}

// Replies mostly come in the order of their calls, whose memory has left the cache meanwhile.
void Connection::prefetch_after(const Http2Stream& stream) const {
  const Http2Stream* next = streams_.next(stream);
  if (next == nullptr) return;
  prefetch(next->footprint());
  if (const Http2Stream* after = streams_.next(*next)) {
    prefetch({reinterpret_cast<const std::byte*>(after), sizeof(Http2Stream)});
  }
}

}  // namespace fanout::internal
