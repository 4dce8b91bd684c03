#include "fanout/web/internal/server/http1.h"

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

std::string_view date_line() {
  thread_local std::time_t formatted_at = 0;
  thread_local std::array<char, sizeof("Date: Thu, 01 Jan 1970 00:00:00 GMT\r\n") - 1> line{};
  if (const std::time_t now = std::time(nullptr); now != formatted_at) {
    formatted_at = now;
    absl::FormatTime("Date: %a, %d %b %Y %H:%M:%S GMT\r\n", absl::FromTimeT(now),
                     absl::UTCTimeZone())
        .copy(line.data(), line.size());
  }
  return {line.data(), line.size()};
}

}  // namespace

void Http1Framer::head(std::string& out, int status, const Headers& headers,
                       std::optional<std::size_t> length) {
  head_is_framed_ = true;
  out += "HTTP/1.1 ";
  append_number(out, status);
  out.append(" ").append(status_text(status)).append("\r\n");
  out.append(date_line()).append(headers.lines());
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

void Http1Framer::body(std::string& out, std::string_view bytes, bool last) const {
  if (framing_ != Framing::kChunks) {
    out += bytes;
    return;
  }
  if (!bytes.empty()) {
    append_number(out, bytes.size(), 16);
    out.append("\r\n").append(bytes).append("\r\n");
  }
  if (last) out += "0\r\n\r\n";
}

}  // namespace fanout::web::internal
