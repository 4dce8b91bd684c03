#pragma once

#include <boost/asio/buffer.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/socket_base.hpp>
#include <boost/beast/core/stream_traits.hpp>
#include <cstdint>
#include <string>

#include "fanout/base/spares.h"
#include "fanout/loop/internal/scheduler.h"
#include "fanout/loop/internal/waiter.h"
#include "fanout/web/internal/server/http1.h"
#include "fanout/web/sink.h"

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

// Writes one HTTP/1 response to an Asio stream of the loop's io_context. It closes the stream if
// the reader takes nothing for `write_timeout`. Call finish() before destroying it.
template <class Stream>
class StreamSink final : public Sink {
 public:
  StreamSink(fanout::internal::Scheduler& scheduler, Stream& stream, Http1Framer framer,
             Duration write_timeout)
      : scheduler_(scheduler), stream_(stream), framer_(framer), write_timeout_(write_timeout) {}

  Http1Framer& framer() { return framer_; }

  void start(int status, const Headers& headers, std::optional<std::size_t> length) override {
    framer_.head(queued_, status, headers, length);
  }

  void write(std::string_view bytes, bool last) override {
    if (state_ == State::kBroken) return;
    framer_.body(queued_, bytes, last);
    if (state_ == State::kIdle) send_queued();
  }

  void abort() override {
    framer_.close_after();
    if (!framer_.ends_by_closing()) return;
    // Only a reset tells this reader that the body is not whole.
    boost::system::error_code ignored;
    socket_of(stream_).set_option(boost::asio::socket_base::linger(true, 0), ignored);
    close();
  }

  void drain() override {
    if (state_ != State::kSending) return;
    fanout::internal::Waiter waiter;
    on_sent_.push_back(waiter);
    std::ignore = waiter.wait_past_deadline();
  }

  // Suspends until all has been sent. True if the stream can carry another request.
  bool finish() {
    drain();
    if (state_ == State::kSending) {
      close();
      fanout::internal::Waiter waiter;
      on_sent_.push_back(waiter);
      waiter.wait_uninterruptibly();
    }
    return state_ == State::kIdle && framer_.keep_alive();
  }

 private:
  enum class State : std::uint8_t { kIdle, kSending, kBroken };

  void send_queued() {
    // Most writes fit the socket's buffer, and then need no handler, timer or wait.
    if constexpr (requires { stream_.non_blocking(); }) {
      if (stream_.non_blocking() && !queued_.empty()) {
        boost::system::error_code seen_again_below;
        queued_.erase(0, stream_.write_some(boost::asio::buffer(queued_), seen_again_below));
      }
    }
    if (queued_.empty()) return rest(State::kIdle);
    state_ = State::kSending;
    sending_.swap(queued_);
    queued_.clear();
    send_from(0);
  }

  void send_from(std::size_t offset) {
    if (offset == sending_.size()) return send_queued();
    scheduler_.set_timer(timer_, fanout::internal::after(scheduler_.now(), write_timeout_));
    stream_.async_write_some(boost::asio::buffer(sending_) + offset,
                             [this, offset](boost::system::error_code error, std::size_t size) {
                               if (!error) return send_from(offset + size);
                               rest(State::kBroken);
                               peer_left();
                             });
  }

  void rest(State state) {
    state_ = state;
    timer_.cancel();
    run_all(on_sent_);
  }

  void close() {
    boost::system::error_code ignored;
    socket_of(stream_).close(ignored);
  }

  fanout::internal::Scheduler& scheduler_;
  Stream& stream_;
  Http1Framer framer_;
  Duration write_timeout_;
  State state_ = State::kIdle;
  std::string sending_;
  std::string queued_;
  fanout::internal::spares::BufferLoan loan_{queued_};
  fanout::internal::Timer timer_{fanout::internal::Callback::to<&StreamSink::close>(this)};
  fanout::internal::List<fanout::internal::Hook> on_sent_;
};

}  // namespace fanout::web::internal
