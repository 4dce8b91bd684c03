#pragma once

#include <google/protobuf/message_lite.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/web/internal/routing/decoded_body.h"
#include "fanout/web/internal/rpc/dialect.h"
#include "fanout/web/sink.h"

namespace fanout::web::internal {

// Takes a call's requests from its body. It reads no further than the message that it is asked for,
// which is what holds a fast caller back.
class MessageReader {
 public:
  // `max_bytes` is the limit of each message, also once it is decompressed.
  MessageReader(const Request& request, Sink& sink, const Dialect& dialect, std::size_t max_bytes);

  // Both may suspend, and throw as Sink::read_body does. They throw HttpError, which names the
  // cause, for bytes that cannot be read. read() is false at the end.
  bool read(google::protobuf::MessageLite& message);
  bool at_end();

  [[nodiscard]] bool was_compressed() const { return was_compressed_; }

 private:
  std::optional<std::string_view> next_with_prefix();
  std::string_view only_message();
  std::string_view decompress(std::string_view bytes, std::string_view encoding);
  void check_size(std::size_t size) const;
  void parse(std::string_view bytes, google::protobuf::MessageLite& message) const;

  // Waits until `size` bytes are unread. False if the body ends first.
  bool fill(std::size_t size) { return unread_.size() >= size || receive(size); }
  bool receive(std::size_t size);
  void decode_text();

  const Request& request_;
  Sink& sink_;
  const Dialect& dialect_;
  const std::size_t max_bytes_;
  std::string_view unread_;  // The end of the request's body, or of buffer_.
  std::string buffer_;
  std::string text_;  // Base64 that is not decoded yet.
  bool body_has_ended_ = false;
  bool was_compressed_ = false;
  // Kept until the next read, so that the budget of such bytes also covers what was parsed of them.
  std::optional<InflatedBody> inflated_;
};

}  // namespace fanout::web::internal
