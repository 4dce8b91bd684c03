#include "fanout/net/http2/session.h"

#include <cstring>
#include <new>
#include <type_traits>
#include <utility>

#include "fanout/base/spares.h"
#include "fanout/net/http2/frame.h"

// Only nghttp2 1.57 and later has this, and the older ones that distributions have patched.
// NOLINTNEXTLINE(readability-redundant-declaration, readability-inconsistent-declaration-*)
extern "C" [[gnu::weak]] void nghttp2_option_set_stream_reset_rate_limit(nghttp2_option* option,
                                                                         std::uint64_t burst,
                                                                         std::uint64_t rate);

namespace fanout::internal {
namespace {

constexpr std::int32_t kConnectionWindow = 1 << 30;

// What every peer takes.
constexpr std::size_t kLargestFrameSent = 1 << 14;

// A turn's frames leave in one write, unless there are more than this.
constexpr std::size_t kWriteBytes = std::size_t{256} << 10;

std::string_view view(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

auto new_options(Http2Session::Role role) {
  nghttp2_option* options = nullptr;
  if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  // gRPC allows spaces around a value. A client's readers apply all the rules themselves.
  nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
  nghttp2_option_set_no_http_messaging(options, role == Http2Session::Role::kClient ? 1 : 0);
  // A server has one rule of its own for all floods. nghttp2's 33 resets a second are too few for a
  // client that hedges.
  if (role == Http2Session::Role::kServer) nghttp2_option_set_max_outbound_ack(options, SIZE_MAX);
  if (auto* volatile set_limit = &nghttp2_option_set_stream_reset_rate_limit) {
    set_limit(options, UINT64_MAX / 2, 0);
  }
  return std::unique_ptr<nghttp2_option, FreeWith<nghttp2_option_del>>(options);
}

nghttp2_mem spare_memory() {
  return {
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
}

}  // namespace

// nghttp2's way in.
struct Http2Session::Callbacks {
  // An exception must not pass through C.
  template <class Function>
  static int guarded(void* data, Function function) noexcept {
    auto& self = *static_cast<Http2Session*>(data);
    try {
      if constexpr (std::is_void_v<decltype(function(self))>) {
        function(self);
        return 0;
      } else {
        return static_cast<int>(function(self));
      }
    } catch (...) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }

  static int frame_begins(nghttp2_session* /*session*/, const nghttp2_frame_hd* header,
                          void* data) {
    return guarded(data, [&](Http2Session& self) { self.events_.frame_begins(header->type); });
  }

  static int headers_begin(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    return guarded(data,
                   [&](Http2Session& self) { self.events_.stream_begins(frame->hd.stream_id); });
  }

  static int header(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                    const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                    std::size_t value_size, std::uint8_t /*flags*/, void* data) {
    return guarded(data, [&](Http2Session& self) {
      const bool goes_on = self.events_.header_received(frame->hd.stream_id, view(name, name_size),
                                                        view(value, value_size));
      return goes_on ? 0 : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    });
  }

  static int chunk(nghttp2_session* /*session*/, std::uint8_t /*flags*/, std::int32_t id,
                   const std::uint8_t* bytes, std::size_t size, void* data) {
    return guarded(data, [&](Http2Session& self) {
      self.data_bytes_ += size;
      self.events_.data_received(id, view(bytes, size));
    });
  }

  static int received(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    return guarded(data, [&](Http2Session& self) { self.events_.frame_received(*frame); });
  }

  static int leaving(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    if (frame->hd.type != NGHTTP2_HEADERS) return 0;
    return guarded(data, [&](Http2Session& self) {
      self.block_ = self.events_.encode_headers(frame->hd.stream_id);
    });
  }

  static int sent(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    return guarded(data, [&](Http2Session& self) { self.events_.frame_sent(*frame); });
  }

  static int closed(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t error,
                    void* data) {
    return guarded(data, [&](Http2Session& self) { self.events_.stream_closed(id, error); });
  }

  static ssize_t fill(nghttp2_session* /*session*/, std::int32_t /*id*/, std::uint8_t* frame,
                      std::size_t size, std::uint32_t* flags, nghttp2_data_source* source,
                      void* data) {
    return guarded(data, [&](Http2Session& self) {
      return self.events_.fill_data(source->ptr, {frame, size}, *flags);
    });
  }

  static int send(nghttp2_session* /*session*/, nghttp2_frame* /*frame*/,
                  const std::uint8_t* header, std::size_t size, nghttp2_data_source* source,
                  void* data) {
    return guarded(data, [&](Http2Session& self) {
      self.pipe_.append(view(header, FrameHeader::kBytes));
      self.events_.send_data(source->ptr, size);
      self.flush_if_large();
      return self.pipe_.writable() ? 0 : NGHTTP2_ERR_PAUSE;
    });
  }

  static auto all(Role role) {
    nghttp2_session_callbacks* callbacks = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc();
    if (role == Role::kServer) {
      nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, frame_begins);
      nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, headers_begin);
    }
    nghttp2_session_callbacks_set_on_header_callback(callbacks, header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, chunk);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, received);
    nghttp2_session_callbacks_set_before_frame_send_callback(callbacks, leaving);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, closed);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, send);
    return std::unique_ptr<nghttp2_session_callbacks, FreeWith<nghttp2_session_callbacks_del>>(
        callbacks);
  }
};

Http2Session::Http2Session(Role role, std::span<const nghttp2_settings_entry> settings, Pipe& pipe,
                           Http2Events& events)
    : pipe_(pipe), events_(events) {
  const auto make =
      role == Role::kServer ? nghttp2_session_server_new3 : nghttp2_session_client_new3;
  nghttp2_session* session = nullptr;
  nghttp2_mem memory = spare_memory();
  if (make(&session, Callbacks::all(role).get(), this, new_options(role).get(), &memory) != 0) {
    throw std::bad_alloc();
  }
  session_.reset(session);
  nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
}

nghttp2_data_provider Http2Session::body_of(void* stream) {
  return {{.ptr = stream}, Callbacks::fill};
}

bool Http2Session::receive(std::string_view bytes) {
  const ssize_t result = nghttp2_session_mem_recv(
      get(), reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  if (result < 0) {
    events_.session_failed(nghttp2_strerror(static_cast<int>(result)));
    return false;
  }
  nghttp2_session_consume_connection(get(), std::exchange(data_bytes_, 0));
  return true;
}

void Http2Session::serialize() {
  while (pipe_.writable() && serialize_one() != Serialized::kNothing) flush_if_large();
}

bool Http2Session::serialize_headers() {
  Serialized last = Serialized::kOther;
  while (last == Serialized::kOther) last = serialize_one();
  return last == Serialized::kHeaders;
}

Http2Session::Serialized Http2Session::serialize_one() {
  const std::uint8_t* bytes = nullptr;
  const ssize_t size = nghttp2_session_mem_send(get(), &bytes);
  if (size < 0) events_.session_failed(nghttp2_strerror(static_cast<int>(size)));
  if (size <= 0) return Serialized::kNothing;
  const std::string_view frame = view(bytes, size);
  if (!block_) {
    pipe_.append(frame);
    return Serialized::kOther;
  }
  append_header_frames(*block_, FrameHeader::parse(frame), kLargestFrameSent, pipe_);
  block_.reset();
  return Serialized::kHeaders;
}

void Http2Session::flush_if_large() {
  if (pipe_.buffered() >= kWriteBytes) pipe_.flush();
}

}  // namespace fanout::internal
