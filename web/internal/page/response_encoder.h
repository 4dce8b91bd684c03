#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "fanout/base/compression.h"
#include "fanout/web/internal/page/response_head.h"
#include "fanout/web/request.h"
#include "fanout/web/sink.h"

namespace fanout::web::internal {

// The way from a page's bytes to its sink: completes the headers, and compresses.
class ResponseEncoder {
 public:
  ResponseEncoder(const Request& request, Sink& sink, bool may_gzip)
      : request_(request), sink_(sink), may_gzip_(may_gzip) {}

  [[nodiscard]] bool started() const { return started_; }

  // Of the body, as the sink got it.
  [[nodiscard]] std::size_t bytes_sent() const { return bytes_sent_; }

  // The first call sends `head`, with `content_type` unless it has one. Never suspends. Throws
  // std::logic_error, and sends nothing, if the bytes do not fit the head's length.
  void send(ResponseHead& head, std::string_view content_type, std::string_view bytes, bool last);

 private:
  void complete_headers(ResponseHead& head, std::string_view content_type, std::size_t size,
                        bool whole);

  const Request& request_;
  Sink& sink_;
  bool may_gzip_;
  bool started_ = false;
  std::size_t bytes_sent_ = 0;
  std::optional<fanout::internal::GzipStream> gzip_;
};

}  // namespace fanout::web::internal
