#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "fanout/client/internal/http2/response_reader.h"
#include "fanout/client/internal/wire/attempt_queue.h"
#include "fanout/client/internal/wire/transport.h"

namespace fanout::internal {

class Http2Connection;

// An attempt on HTTP/2. It waits in its transport's queue until a connection opens it, and that
// connection deletes it when nghttp2 closes the stream, which may be after the attempt has ended.
// Each protocol derives from it, to say what it sends and how the response is read.
class Http2Stream : public QueuedExchange {
 public:
  // The memory that its reply will touch, for prefetching.
  std::span<const std::byte> footprint() const { return footprint_; }

  std::int32_t id() const { return id_; }
  bool reply_begun() const { return reader_.begun(); }
  std::size_t bytes_to_come() const { return attempt() != nullptr ? reader_.bytes_to_come() : 0; }

  // Before it is opened: whether anything is to follow its headers.
  bool has_body() const { return sending_ != Sending::kDone; }

  void opened(Http2Connection& connection, std::int32_t id);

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
  void fail(absl::Status status) {
    conclude(unreadable_reply(std::move(status)), /*end_of_stream=*/false);
  }

 protected:
  // A part of the request's body. Its bytes stay valid until the next is asked for, or the end.
  struct BodyPart {
    std::string_view prefix = {};
    std::string_view bytes = {};
    bool last = false;
  };

  Http2Stream(Attempt& attempt, AttemptQueue& queue, ResponseReader& reader,
              std::span<const std::byte> footprint)
      : QueuedExchange(attempt, queue), footprint_(footprint), reader_(reader) {}

  // Empty and not last if there is none for now. It is then asked again after resume_sending().
  virtual BodyPart next_part() = 0;

  // Before it is opened: the request ends with its headers.
  void omit_body() { sending_ = Sending::kDone; }

 private:
  enum class Sending : std::uint8_t {
    kOpen,      // The request may have more parts.
    kLastPart,  // It has none after the one that is being sent.
    kDone,
  };

  void resume_sending() override;
  void pause_receiving(bool paused) override;
  std::string waiting_for() const override;
  bool cancel() override;

  bool take_next_part();
  void conclude(Outcome outcome, bool end_of_stream);

  std::span<const std::byte> footprint_;
  Http2Connection* connection_ = nullptr;  // Null while it is queued.
  std::int32_t id_ = 0;

  Sending sending_ = Sending::kOpen;
  std::string_view prefix_left_;
  std::string_view bytes_left_;

  bool paused_ = false;
  std::size_t unacknowledged_ = 0;  // Bytes for which the server has not had its window back.
  ResponseReader& reader_;
};

}  // namespace fanout::internal
