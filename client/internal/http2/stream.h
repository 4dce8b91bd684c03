#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "fanout/client/internal/http2/http_response_reader.h"
#include "fanout/client/internal/http2/response_reader.h"
#include "fanout/client/internal/wire/attempt_queue.h"
#include "fanout/client/internal/wire/transport.h"
#include "fanout/net/grpc/deframer.h"

namespace fanout::internal {

class Connection;

// An attempt on HTTP/2. It waits in its transport's queue until a connection opens it, and that
// connection deletes it when nghttp2 closes the stream, which may be after the attempt has ended.
class Http2Stream final : public QueuedExchange {
 public:
  Http2Stream(Attempt& attempt, AttemptQueue& queue)
      : QueuedExchange(attempt, queue), footprint_(attempt.footprint()) {}

  std::span<const std::byte> attempt_footprint() const { return footprint_; }
  std::int32_t id() const { return id_; }
  bool reply_begun() const { return http_reader_ ? http_reader_->begun() : reader_.begun(); }
  std::size_t bytes_to_come() const { return attempt() != nullptr ? reader_.bytes_to_come() : 0; }

  // For an HTTP call, before it is opened. Returns the size of the body, which has no prefix.
  std::size_t begin_http_call();

  void opened(Connection& connection, std::int32_t id);

  // Fills `frame` with the request's next bytes. Returns how many, and sets `last` with the last.
  // Nothing if there are none for now.
  std::optional<std::size_t> fill(std::span<std::uint8_t> frame, bool& last);

  // Whether the next `size` bytes are worth sending from where they lie, in place of fill(). They
  // are never the last, and stay there until the attempt ends or the stream closes.
  bool can_lend(std::size_t size) const;
  std::string_view lend(std::size_t size);

  void header_received(std::string_view name, std::string_view value);
  void headers_ended(bool end_of_stream);
  void data_received(std::string_view bytes);
  void data_ended();

  // Ends the attempt, and has the server stop too.
  void fail(absl::Status status) { conclude({std::move(status)}, /*end_of_stream=*/false); }

 private:
  enum class Sending : std::uint8_t {
    kOpen,         // The attempt may have more messages.
    kLastMessage,  // It has none after the one that is being sent.
    kDone,
  };

  void resume_sending() override;
  void pause_receiving(bool paused) override;
  std::string waiting_for() const override;
  bool cancel() override;

  bool take_next_message();
  void conclude(Outcome outcome, bool end_of_stream);

  std::span<const std::byte> footprint_;
  Connection* connection_ = nullptr;  // Null while it is queued.
  std::int32_t id_ = 0;

  Prefix prefix_{};
  std::uint8_t prefix_left_ = 0;
  Sending sending_ = Sending::kOpen;
  std::string_view message_left_;
  std::string compressed_;

  bool paused_ = false;
  std::size_t unacknowledged_ = 0;  // Bytes for which the server has not had its window back.
  ResponseReader reader_;
  std::unique_ptr<HttpResponseReader> http_reader_;  // Takes its place for an HTTP call.
};

}  // namespace fanout::internal
