#include "fanout/web/internal/page/response_encoder.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "fanout/base/spares.h"
#include "fanout/web/internal/header_value.h"
#include "fanout/web/internal/http_status.h"
#include "fanout/web/internal/page/caching.h"
#include "fanout/web/internal/page/content_coding.h"

namespace fanout::web::internal {

void ResponseEncoder::send(ResponseHead& head, std::string_view content_type,
                           std::string_view bytes, bool last) {
  const bool has_body = status_allows_body(head.status);
  if (head.length && has_body && request_.method() != "HEAD") {
    // Any other count would put the connection out of step with its responses.
    const std::size_t total = bytes_sent_ + bytes.size();
    if (total > *head.length || (last && total < *head.length)) {
      throw std::logic_error("the body does not have the length that its head gives");
    }
  }
  if (!started_ && has_body) complete_headers(head, content_type, bytes.size(), last);
  std::string compressed;
  const fanout::internal::spares::BufferLoan loan(compressed);
  if (gzip_) {
    gzip_->compress(bytes, last, compressed);
    bytes = compressed;
  }
  if (!std::exchange(started_, true)) {
    const std::optional<std::size_t> length = last && !head.length ? bytes.size() : head.length;
    sink_.start(head.status, head.headers, has_body ? length : std::nullopt);
  }
  if (!has_body || request_.method() == "HEAD") bytes = {};
  bytes_sent_ += bytes.size();
  sink_.write(bytes, last);
}

void ResponseEncoder::complete_headers(ResponseHead& head, std::string_view content_type,
                                       std::size_t size, bool whole) {
  constexpr std::size_t kWorthCompressing = 1024;
  if (content_type.empty()) return;
  Headers& headers = head.headers;
  const bool is_sniffing_set = !headers.get("X-Content-Type-Options").empty();
  const bool is_cacheable =
      !headers.get("Cache-Control").empty() || !headers.get("Expires").empty();
  const bool is_html = content_type.starts_with("text/html");
  const bool may_have_fills = !whole && !head.in_order && is_html;
  const std::string_view chosen_type = headers.get("Content-Type");
  const bool compressible = may_gzip_ && (!whole || size >= kWorthCompressing) &&
                            !fixes_bytes(head) &&
                            is_compressible(chosen_type.empty() ? content_type : chosen_type);

  if (chosen_type.empty()) headers.add("Content-Type", content_type);
  if (!is_sniffing_set) headers.add("X-Content-Type-Options", "nosniff");
  // Without this, nginx holds the top of the page back until the rest has come. With it, nginx
  // stores nothing in its cache.
  if (!whole && (is_event_stream(content_type) || !invites_shared_caches(headers))) {
    headers.add("X-Accel-Buffering", "no");
  }
  if (compressible && std::ranges::count(list_of(headers, "Vary"), "Accept-Encoding") == 0) {
    headers.add("Vary", "Accept-Encoding");
  }
  // A cache must not answer a script's request for a fragment with a page that has placeholders.
  if (may_have_fills && is_cacheable) headers.add("Vary", "HX-Request, Sec-Fetch-Dest");
  if (!compressible || !may_compress(request_)) return;
  headers.add("Content-Encoding", "gzip");
  using Text = fanout::internal::GzipStream::Text;
  gzip_.emplace(is_html ? Text::kHtml : Text::kOther);
}

}  // namespace fanout::web::internal
