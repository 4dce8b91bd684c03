#include "fanout/web/internal/routing/conditions.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/header_value.h"

namespace fanout::web::internal {
namespace {

constexpr std::uint64_t kFarthest = std::numeric_limits<std::uint64_t>::max();

bool is_any(const HeaderList& tags) { return tags.size() == 1 && tags.front() == "*"; }

std::string_view opaque_part(std::string_view tag) {
  return tag.starts_with("W/") ? tag.substr(2) : tag;
}

// A number too large to hold is past the end of any file, and so is no number at all.
std::uint64_t position_of(std::string_view digits) {
  std::uint64_t position = kFarthest;
  std::from_chars(digits.data(), digits.data() + digits.size(), position);
  return position;
}

// `text` is "FIRST-LAST", "FIRST-", or "-COUNT" for the last bytes.
std::optional<ByteRange> parse_range(std::string_view text, std::uint64_t size) {
  if (text.find('-') == std::string_view::npos || text == "-") return std::nullopt;
  const std::string_view before = ascii::take_until(text, '-');
  if (!std::ranges::all_of(before, ascii::is_digit) ||
      !std::ranges::all_of(text, ascii::is_digit)) {
    return std::nullopt;
  }
  const std::uint64_t after = position_of(text);
  if (before.empty()) return ByteRange{size - std::min(after, size), std::min(after, size)};
  const std::uint64_t first = position_of(before);
  if (after < first) return std::nullopt;
  if (first >= size) return ByteRange{};
  return ByteRange{first, std::min(after, size - 1) - first + 1};
}

}  // namespace

bool meets_if_match(const Request& request, std::string_view etag) {
  const HeaderList tags = list_of(request.headers(), "If-Match");
  if (tags.empty() || is_any(tags)) return true;
  return etag == opaque_part(etag) && std::ranges::find(tags, etag) != tags.end();
}

bool client_has(const Request& request, std::string_view etag) {
  const HeaderList tags = list_of(request.headers(), "If-None-Match");
  return is_any(tags) || std::ranges::find(tags, opaque_part(etag), opaque_part) != tags.end();
}

std::optional<ByteRange> range_of(const Request& request, std::string_view strong_etag,
                                  std::uint64_t size) {
  constexpr std::string_view kUnit = "bytes=";
  const HeaderList ranges = list_of(request.headers(), "Range");
  // No Content-Range can describe a part of nothing.
  if (ranges.size() != 1 || request.method() != "GET" || size == 0) return std::nullopt;
  const std::string_view condition = request.header("If-Range");
  if (!condition.empty() && condition != strong_etag) return std::nullopt;
  if (!ascii::begins_with(ranges.front(), kUnit)) return std::nullopt;
  return parse_range(ascii::trim(ranges.front().substr(kUnit.size())), size);
}

}  // namespace fanout::web::internal
