#include "fanout/web/internal/server/http2_head.h"

#include <absl/strings/ascii.h>

#include <charconv>
#include <utility>

#include "fanout/web/internal/server/http1_framer.h"

namespace fanout::web::internal {
namespace {

// A response with one of these is malformed (RFC 9113, section 8.2.2).
bool concerns_connection(std::string_view name) {
  return name == "connection" || name == "keep-alive" || name == "proxy-connection" ||
         name == "transfer-encoding" || name == "upgrade" || name == "te";
}

}  // namespace

void Http2HeadReader::add(Request& request, std::string_view name, std::string_view value) {
  if (name.starts_with(':')) {
    if (name == ":method") method_ = value;
    if (name == ":path") path_ = value;
    if (name == ":authority") authority_ = value;
    return;
  }
  end_pseudo_headers(request);
  if (name == "cookie") {
    cookies_.append(cookies_.empty() ? "" : "; ").append(value);
  } else if (name != "host" || authority_.empty()) {
    request.add_header(name, value);
  }
  if (name == "content-length") std::from_chars(value.data(), value.data() + value.size(), length_);
}

void Http2HeadReader::end_pseudo_headers(Request& request) {
  if (!std::exchange(in_pseudo_headers_, false)) return;
  request.reset(method_, path_);
  if (!authority_.empty()) request.add_header("host", authority_);
}

std::uint64_t Http2HeadReader::finish(Request& request) {
  end_pseudo_headers(request);
  if (!cookies_.empty()) request.add_header("cookie", cookies_);
  const std::uint64_t length = length_;
  reset();
  return length;
}

void Http2HeadReader::reset() {
  constexpr std::size_t kKeptBytes = 2048;
  for (std::string* text : {&method_, &path_, &authority_, &cookies_}) {
    text->clear();
    if (text->capacity() > kKeptBytes) text->shrink_to_fit();
  }
  in_pseudo_headers_ = true;
  length_ = 0;
}

std::string_view Http2HeadWriter::head(int status, const Headers& headers,
                                       std::optional<std::size_t> length) {
  encoder_.begin_block();
  status == 200 ? encoder_.add(ok_) : encoder_.add(":status", std::to_string(status));
  if (status >= 200) {
    if (const std::string_view date = http_date(); date != date_.value()) date_ = {"date", date};
    encoder_.add(date_);
  }
  add(headers);
  if (length) encoder_.add_never_indexed("content-length", std::to_string(*length));
  return encoder_.block();
}

std::string_view Http2HeadWriter::trailers(const Headers& trailers) {
  encoder_.begin_block();
  add(trailers);
  return encoder_.block();
}

void Http2HeadWriter::add(const Headers& headers) {
  for (const auto [name, value] : headers) {
    lower_case_ = name;
    absl::AsciiStrToLower(&lower_case_);
    if (lower_case_ == std::string_view("set-cookie")) {
      encoder_.add_never_indexed(lower_case_, value);
    } else if (!concerns_connection(lower_case_)) {
      encoder_.add(lower_case_, value);
    }
  }
}

}  // namespace fanout::web::internal
