#pragma once

#include <boost/asio/buffer.hpp>
#include <boost/beast/core/stream_traits.hpp>
#include <boost/system/error_code.hpp>
#include <cstddef>
#include <string_view>

#include "fanout/web/internal/server/http1_sink.h"

namespace fanout::web::internal {

// The socket at the bottom of an Asio or Beast stream.
template <class Stream>
auto& socket_of(Stream& stream) {
  auto& lowest = boost::beast::get_lowest_layer(stream);
  if constexpr (requires { lowest.socket(); }) {
    return lowest.socket();
  } else {
    return lowest;
  }
}

// An Http1Sink that writes to an Asio stream of the loop's io_context.
template <class Stream>
class StreamSink final : public Http1Sink {
 public:
  StreamSink(fanout::internal::Scheduler& scheduler, Stream& stream, Http1Framer framer,
             Duration write_timeout)
      : Http1Sink(scheduler, framer, write_timeout), stream_(stream) {}

 private:
  std::size_t write_now([[maybe_unused]] std::string_view bytes) override {
    if constexpr (requires { stream_.non_blocking(); }) {
      boost::system::error_code ignored;  // start_write() will meet the same error.
      if (stream_.non_blocking()) return stream_.write_some(boost::asio::buffer(bytes), ignored);
    }
    return 0;
  }

  void start_write(std::string_view bytes) override {
    stream_.async_write_some(boost::asio::buffer(bytes),
                             [this](boost::system::error_code error, std::size_t size) {
                               write_ended(error.failed(), size);
                             });
  }

  int descriptor() override { return socket_of(stream_).native_handle(); }

  void close() override {
    boost::system::error_code ignored;
    socket_of(stream_).close(ignored);
  }

  Stream& stream_;
};

}  // namespace fanout::web::internal
