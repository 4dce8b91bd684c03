#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "fanout/base/spares.h"
#include "fanout/client/internal/http2/deframer.h"
#include "fanout/client/internal/http2/response_reader.h"
#include "fanout/client/internal/wire/transport.h"

namespace fanout::internal {

class Connection;

// An attempt on HTTP/2. It waits in its transport's queue until a connection opens it, and that
// connection deletes it when nghttp2 closes the stream, which may be after the attempt has ended.
class Http2Stream final : public Exchange, public Link, public spares::Allocated {
 public:
  // `queued` counts it while it waits.
  Http2Stream(Attempt& attempt, std::size_t& queued)
      : attempt_(&attempt), footprint_(attempt.footprint()), queued_(queued) {
    ++queued_;
  }
  Http2Stream(const Http2Stream&) = delete;
  Http2Stream& operator=(const Http2Stream&) = delete;
  ~Http2Stream() {
    if (connection_ == nullptr) --queued_;
  }

  // Null once the attempt has ended.
  const Attempt* attempt() const { return attempt_; }
  std::span<const std::byte> attempt_footprint() const { return footprint_; }
  std::int32_t id() const { return id_; }
  bool reply_begun() const { return reader_.begun(); }
  std::size_t bytes_to_come() const { return attempt_ != nullptr ? reader_.bytes_to_come() : 0; }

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

  // Tells the attempt, unless that has ended.
  void end(Outcome outcome);

 private:
  void resume_sending() override;
  void pause_receiving(bool paused) override;
  bool cancel() override;

  bool take_next_message();
  void conclude(Outcome outcome, bool end_of_stream);

  Attempt* attempt_;
  std::span<const std::byte> footprint_;
  std::size_t& queued_;
  Connection* connection_ = nullptr;
  std::int32_t id_ = 0;

  Prefix prefix_{};
  std::uint8_t prefix_left_ = 0;
  bool last_taken_ = false;
  bool all_sent_ = false;
  std::string_view message_left_;
  std::string compressed_;

  bool paused_ = false;
  std::size_t unacknowledged_ = 0;  // Bytes for which the server has not had its window back.
  ResponseReader reader_;
};

}  // namespace fanout::internal
