#include "fanout/web/internal/server/http1_framer.h"

#include <absl/time/time.h>

#include <array>
#include <charconv>
#include <ctime>

#include "fanout/web/internal/http_status.h"

namespace fanout::web::internal {
namespace {

void append_number(std::string& out, std::size_t number, int base = 10) {
  std::array<char, 20> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), number, base).ptr;
  out.append(digits.data(), end - digits.data());
}

}  // namespace

std::string_view http_date() {
  thread_local std::time_t formatted_at = 0;
  thread_local std::array<char, sizeof("Thu, 01 Jan 1970 00:00:00 GMT") - 1> date{};
  if (const std::time_t now = std::time(nullptr); now != formatted_at) {
    formatted_at = now;
    absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", absl::FromTimeT(now), absl::UTCTimeZone())
        .copy(date.data(), date.size());
  }
  return {date.data(), date.size()};
}

void Http1Framer::head(std::string& out, int status, const Headers& headers,
                       std::optional<std::size_t> length) {
  out += "HTTP/1.1 ";
  append_number(out, status);
  out.append(" ").append(status_text(status)).append("\r\nDate: ");
  out.append(http_date()).append("\r\n").append(headers.lines());
  if (length) {
    out += "Content-Length: ";
    append_number(out, *length);
    out += "\r\n";
  } else if (status_allows_body(status) && !is_head_) {
    framing_ = is_http_1_1_ ? Framing::kChunks : Framing::kClose;
  }
  if (framing_ == Framing::kChunks) out += "Transfer-Encoding: chunked\r\n";
  if (framing_ == Framing::kClose) keep_alive_ = false;
  if (!keep_alive_) out += "Connection: close\r\n";
  if (keep_alive_ && !is_http_1_1_) out += "Connection: keep-alive\r\n";
  out += "\r\n";
}

void Http1Framer::before_piece(std::string& out, std::size_t size) const {
  if (framing_ != Framing::kChunks || size == 0) return;
  append_number(out, size, 16);
  out += "\r\n";
}

void Http1Framer::after_piece(std::string& out, std::size_t size, bool last,
                              std::string_view trailer_lines) const {
  if (framing_ != Framing::kChunks) return;
  if (size > 0) out += "\r\n";
  if (last) out.append("0\r\n").append(trailer_lines).append("\r\n");
}

}  // namespace fanout::web::internal
