#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "fanout/client/internal/http/reply_builder.h"
#include "fanout/client/internal/http2/response_reader.h"

namespace fanout::internal {

// Reads an HTTP/2 response by the rules of RFC 9113, section 8.1.
class HttpResponseReader final : public ResponseReader {
 public:
  explicit HttpResponseReader(const CallHead& request) : reply_(request) {}

  void header(const Attempt& attempt, std::string_view name, std::string_view value) override;
  std::optional<Outcome> headers_ended(Attempt& attempt, bool end_of_stream) override;
  std::optional<Outcome> data(Attempt& attempt, std::string_view bytes) override;
  Outcome data_ended(Attempt& attempt) override;
  bool begun() const override { return reply_.status() != 0; }

 private:
  enum class Expecting : std::uint8_t { kStatus, kHeaders, kBody };

  absl::Status add_header(std::string_view name, std::string_view value);

  ReplyBuilder reply_;
  Expecting expecting_ = Expecting::kStatus;
  absl::Status fault_;  // The first in the current block of headers.
};

}  // namespace fanout::internal
