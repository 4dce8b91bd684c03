#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/web/internal/server/connection_set.h"
#include "fanout/web/internal/server/dispatcher.h"
#include "fanout/web/internal/server/input_buffer.h"
#include "fanout/web/internal/server/request_parser.h"
#include "fanout/web/internal/server/stream_sink.h"

namespace fanout::web::internal {

// Naming the executor spares every operation the cost of a type-erased one.
using Socket =
    boost::asio::basic_stream_socket<boost::asio::ip::tcp, boost::asio::io_context::executor_type>;

// One client of a Server. It has a coroutine only while a request is being served, and keeps
// reading meanwhile, which is how it learns that the client has gone. Its loop's ConnectionSet, a
// pending read and that coroutine share in owning it.
class Connection final : public RequestQueue::Entry,
                         public std::enable_shared_from_this<Connection> {
 public:
  Connection(Dispatcher& dispatcher, Socket socket, std::string peer_address);

  void open();

  // Makes the request that is under way, or about to arrive, the last.
  void drain();

  // Closes the connection to make room for others, with a 503 if its client expects an answer.
  void evict(Refusal refusal);

  void close();

 private:
  using Callback = fanout::internal::Callback;
  enum class Phase : std::uint8_t { kIdle, kReading, kQueued, kServing, kLingering, kClosed };

  void enter(Phase phase, Duration time_limit = Duration::max());
  void on_timeout();

  // Reading a request.
  void await_request();
  void read();
  void on_read(boost::system::error_code error, std::size_t size);
  void parse();
  std::optional<std::size_t> on_head();
  void await_rest(bool head_is_new);
  void count_buffered_bytes();
  void enqueue();

  // Serving it.
  bool admit(Duration waited) override;
  void start() override;
  void shed() override { refuse(Refusal::kOverloaded); }
  void serve();
  void end_request();
  void end_response(bool keep_alive);
  [[nodiscard]] bool may_keep_alive() const;

  // Refusing it.
  void refuse(Refusal refusal, std::string_view reason = "The server is busy.");
  void record(Refusal refusal, std::size_t body_bytes);
  void send_at_once(std::string_view bytes);
  void linger();

  Dispatcher& dispatcher_;
  const ServerOptions& options_;
  fanout::internal::Scheduler& scheduler_;
  Socket socket_;
  const std::string peer_address_;
  ConnectionSet::Handle handle_;

  Phase phase_ = Phase::kIdle;
  TimePoint phase_began_;
  bool has_been_answered_ = false;
  TimePoint last_response_;  // Long ago, until there has been one.
  fanout::internal::Timer timer_{Callback::to<&Connection::on_timeout>(this)};

  enum class Input : std::uint8_t { kPaused, kPending, kEnded };
  Input input_ = Input::kPaused;
  InputBuffer buffer_;
  std::size_t counted_bytes_ = 0;   // Towards max_buffered_bytes.
  std::size_t admitted_bytes_ = 0;  // Towards its route's share of that, while it is served.

  Request request_;
  RequestParser parser_;
  const RouteInfo* route_ = nullptr;
  std::optional<StreamSink<Socket>> sink_;
};

}  // namespace fanout::web::internal
