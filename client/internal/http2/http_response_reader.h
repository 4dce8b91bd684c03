#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "fanout/client/internal/http/reply_builder.h"
#include "fanout/client/internal/wire/transport.h"

namespace fanout::internal {

// As ResponseReader, for an HTTP call in place of a gRPC one. It applies the rules of RFC 9113,
// section 8.1, which nghttp2 has been told to leave to us.
class HttpResponseReader {
 public:
  explicit HttpResponseReader(const Head& request) : reply_(request) {}

  void header(std::string_view name, std::string_view value);
  std::optional<Outcome> headers_ended(Attempt& attempt, bool end_of_stream);
  std::optional<Outcome> data(std::string_view bytes);
  Outcome data_ended(Attempt& attempt);

  bool begun() const { return reply_.status() != 0; }

 private:
  enum class Expecting : std::uint8_t { kStatus, kHeaders, kBody };

  absl::Status add_header(std::string_view name, std::string_view value);

  ReplyBuilder reply_;
  Expecting expecting_ = Expecting::kStatus;
  absl::Status fault_;  // The first in the current block of headers.
};

}  // namespace fanout::internal
