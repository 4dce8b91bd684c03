#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/web/internal/server/request_parser.h"
#include "fanout/web/internal/server/stream_sink.h"
#include "fanout/web/internal/server/worker.h"

namespace fanout::web::internal {

// One client of a Server. It has a coroutine only while a request is being served, and keeps
// reading meanwhile, which is how it learns that the client has gone. Its pending operations own
// it.
class Connection : public fanout::internal::Link, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Worker& worker, Socket socket);

  void start();

  // Makes the request that is under way, or about to arrive, the last.
  void drain();

  void close();

 private:
  using Callback = fanout::internal::Callback;
  enum class Phase : std::uint8_t { kIdle, kReading, kServing, kLingering, kClosed };

  void await_request();
  void read();
  void on_read(boost::system::error_code error, std::size_t size);
  void parse();
  void admit();
  void launch();
  void serve();
  void refuse(int status, std::string_view reason);
  void send_at_once(std::string_view bytes);
  void linger();
  void enter(Phase phase, Duration limit);
  void on_timeout();

  Worker& worker_;
  Site& site_;
  fanout::internal::Scheduler& scheduler_;
  Socket socket_;
  Phase phase_ = Phase::kIdle;
  TimePoint phase_began_;
  fanout::internal::Timer timer_{Callback::to<&Connection::on_timeout>(this)};

  std::string buffer_;
  std::string_view input_;  // The part of buffer_ that has been read and not yet parsed.
  bool read_is_pending_ = false;
  bool input_has_ended_ = false;

  Request request_;
  RequestParser parser_;
  std::optional<StreamSink<Socket>> sink_;
  std::shared_ptr<Connection> while_serving_;
  fanout::internal::Hook launch_{Callback::to<&Connection::launch>(this)};
};

}  // namespace fanout::web::internal
