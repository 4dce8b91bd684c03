#include "fanout/net/grpc/wire_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <charconv>

#include "fanout/base/percent_encoding.h"
#include "fanout/base/text.h"

namespace fanout::internal {
namespace {

absl::StatusCode code_of_http(int http_status) {
  switch (http_status) {
    case 400:
      return absl::StatusCode::kInternal;
    case 401:
      return absl::StatusCode::kUnauthenticated;
    case 403:
      return absl::StatusCode::kPermissionDenied;
    case 404:
      return absl::StatusCode::kUnimplemented;
    case 429:
    case 502:
    case 503:
    case 504:
      return absl::StatusCode::kUnavailable;
    default:
      return absl::StatusCode::kUnknown;
  }
}

absl::StatusCode code_of_reset(std::uint32_t http2_error) {
  switch (http2_error) {
    case NGHTTP2_REFUSED_STREAM:
      return absl::StatusCode::kUnavailable;
    case NGHTTP2_CANCEL:
      return absl::StatusCode::kCancelled;
    case NGHTTP2_ENHANCE_YOUR_CALM:
      return absl::StatusCode::kResourceExhausted;
    case NGHTTP2_INADEQUATE_SECURITY:
      return absl::StatusCode::kPermissionDenied;
    default:
      return absl::StatusCode::kInternal;
  }
}

// Whether all of `text` is a number.
bool read_number(std::string_view text, unsigned& number, int base) {
  const char* end = text.data() + text.size();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): `end` bounds it.
  const auto [stop, error] = std::from_chars(text.data(), end, number, base);
  return error == std::errc() && stop == end;
}

}  // namespace

Duration round_timeout(Duration left) {
  using std::chrono::microseconds;
  const Duration bounded = std::clamp<Duration>(left, Duration(1), std::chrono::hours(1'000'000));
  const std::int64_t value = std::chrono::ceil<microseconds>(bounded).count();
  std::int64_t step = 1;
  while (value >= 1000 * step) step *= 10;
  return microseconds((value + step - 1) / step * step);
}

std::string format_timeout(Duration left) {
  constexpr std::int64_t kLargest = 99'999'999;
  std::int64_t value = round_timeout(left) / std::chrono::microseconds(1);
  constexpr std::pair<char, int> kUnits[] = {{'u', 1000}, {'m', 1000}, {'S', 60}, {'M', 60}};
  for (const auto& [unit, per_next] : kUnits) {
    if (value <= kLargest && value % per_next != 0) return absl::StrCat(value).append(1, unit);
    value = (value + per_next - 1) / per_next;
  }
  return absl::StrCat(value, "H");
}

std::optional<Duration> parse_timeout(std::string_view text) {
  using namespace std::chrono_literals;
  constexpr std::pair<char, Duration> kUnits[] = {{'n', 1ns}, {'u', 1us},  {'m', 1ms},
                                                  {'S', 1s},  {'M', 1min}, {'H', 1h}};
  unsigned count = 0;
  if (text.empty() || !read_number(text.substr(0, text.size() - 1), count, 10)) return std::nullopt;
  for (const auto& [letter, unit] : kUnits) {
    if (letter != text.back()) continue;
    return count > Duration::max() / unit ? Duration::max() : count * unit;
  }
  return std::nullopt;
}

std::string format_message(std::string_view message) {
  static constexpr ascii::ByteSet kKept =
      ascii::alphanumerics_and(R"( !"#$&'()*+,-./:;<=>?@[\]^_`{|}~)");
  constexpr std::size_t kMostBytes = 2048;
  std::size_t size = std::min(message.size(), kMostBytes);
  const auto continues_character = [](char byte) { return (byte & 0xC0) == 0x80; };
  while (size > 0 && size < message.size() && continues_character(message[size])) --size;
  std::string text;
  append_percent_encoded(text, message.substr(0, size), kKept);
  // A header's value may neither begin nor end with a space.
  if (text.ends_with(' ')) text.replace(text.size() - 1, 1, "%20");
  if (text.starts_with(' ')) text.replace(0, 1, "%20");
  return text;
}

absl::Status parse_status(std::string_view code, std::string_view message) {
  if (code == "0") return {};
  unsigned number = 0;
  if (read_number(code, number, 10) &&
      number <= static_cast<unsigned>(absl::StatusCode::kUnauthenticated)) {
    return {static_cast<absl::StatusCode>(number), percent_decoded(message)};
  }
  return absl::UnknownError(message.empty()
                                ? absl::StrCat("unknown grpc-status \"", to_absl(code), "\"")
                                : percent_decoded(message));
}

absl::Status status_of_http(int http_status, std::string_view what) {
  return {code_of_http(http_status), absl::StrCat("the reply is not gRPC: HTTP status ",
                                                  http_status, " with ", to_absl(what))};
}

absl::Status status_of_reset(std::uint32_t http2_error) {
  return {code_of_reset(http2_error),
          absl::StrCat("the stream was reset with ", nghttp2_http2_strerror(http2_error))};
}

std::string encode_binary(std::string_view bytes) {
  std::string text = absl::Base64Escape(to_absl(bytes));
  text.erase(text.find_last_not_of('=') + 1);
  return text;
}

absl::Status add_received(Metadata& metadata, std::string_view key, std::string_view value) {
  if (!is_binary_key(key)) {
    metadata.add(std::string(key), std::string(value));
    return {};
  }
  for (const absl::string_view part : absl::StrSplit(to_absl(value), ',')) {
    std::string bytes;
    if (!absl::Base64Unescape(absl::StripAsciiWhitespace(part), &bytes)) {
      return absl::InternalError(absl::StrCat("the reply's \"", to_absl(key), "\" is not base64"));
    }
    metadata.add(std::string(key), std::move(bytes));
  }
  return {};
}

}  // namespace fanout::internal
