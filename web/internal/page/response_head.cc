#include "fanout/web/internal/page/response_head.h"

#include <string_view>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/html/html_rules.h"
#include "fanout/web/internal/page/caching.h"

namespace fanout::web::internal {
namespace {

bool describes_body(std::string_view name) {
  if (ascii::begins_with(name, "Content-")) {
    return !ascii::begins_with(name, "Content-Security-Policy");
  }
  return is_one_of(name, {"Accept-Ranges", "Digest", "ETag", "Last-Modified", "Repr-Digest"});
}

// These act on a success that did not happen. htmx obeys its HX- headers whatever the status.
bool directs_browser(std::string_view name) {
  return is_one_of(name, {"Link", "Location", "Refresh"}) || ascii::begins_with(name, "HX-");
}

}  // namespace

bool fixes_bytes(const ResponseHead& head) {
  constexpr int kPartialContent = 206;
  if (head.length || head.status == kPartialContent) return true;
  for (const auto [name, value] : head.headers) {
    if (is_one_of(name, {"Content-Encoding", "Content-Range"})) return true;
    if (is_one_of(name, {"ETag"}) && !value.starts_with("W/")) return true;
  }
  return forbids_transforms(head.headers);
}

std::size_t count_cookies(const Headers& headers) {
  std::size_t count = 0;
  for (const auto [name, value] : headers) count += is_one_of(name, {"Set-Cookie"}) ? 1 : 0;
  return count;
}

ResponseHead head_for_error(const ResponseHead& lost, int status, bool meant_for_error) {
  constexpr int kRangeNotSatisfiable = 416;
  ResponseHead head{.status = status, .held = true, .nonce = lost.nonce};
  std::size_t cookies = 0;
  for (const auto [name, value] : lost.headers) {
    const bool is_handlers_cookie = is_one_of(name, {"Set-Cookie"}) && lost.middleware_cookies &&
                                    ++cookies > *lost.middleware_cookies;
    const bool explains_status =
        status == kRangeNotSatisfiable && is_one_of(name, {"Content-Range"});
    if (describes_body(name) && !explains_status) continue;
    if ((directs_browser(name) || is_handlers_cookie) && !meant_for_error) continue;
    if (permits_caching(name, value)) continue;
    head.headers.add(name, value);
  }
  return head;
}

}  // namespace fanout::web::internal
