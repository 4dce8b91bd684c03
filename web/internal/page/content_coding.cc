#include "fanout/web/internal/page/content_coding.h"

#include "fanout/base/ascii.h"
#include "fanout/web/internal/page/browser.h"

namespace fanout::web::internal {
namespace {

bool may_be_cross_site(const Request& request) {
  const std::string_view site = request.header("Sec-Fetch-Site");
  if (!site.empty()) return site != "same-origin" && site != "same-site" && site != "none";
  // Old browsers do not send that header, and another site can have them omit these two as well.
  // So a browser that names no source is suspect, and only other clients are not.
  std::string_view source = request.header("Origin");
  if (source.empty()) source = request.header("Referer");
  if (source.empty()) return is_from_browser(request);
  const std::size_t scheme_end = source.find("://");
  if (scheme_end == std::string_view::npos) return true;
  source.remove_prefix(scheme_end + 3);
  return !ascii::equal_ignoring_case(ascii::take_until(source, '/'), request.header("Host"));
}

}  // namespace

bool accepts_gzip(std::string_view accept_encoding) {
  while (!accept_encoding.empty()) {
    std::string_view coding = ascii::take_until(accept_encoding, ',');
    if (!ascii::equal_ignoring_case(ascii::trim(ascii::take_until(coding, ';')), "gzip")) continue;
    // What is left is nothing, or a weight such as "q=0.5". Zero refuses.
    return ascii::trim(coding).empty() ||
           coding.find_first_of("123456789") != std::string_view::npos;
  }
  return false;
}

// The attack needs many requests that carry the victim's credentials and text of the attacker's
// choosing, and so has to send them from a page of another site.
bool may_compress(const Request& request) {
  if (!accepts_gzip(request.header("Accept-Encoding"))) return false;
  if (request.header("Cookie").empty() && request.header("Authorization").empty()) return true;
  return !may_be_cross_site(request);
}

bool is_event_stream(std::string_view content_type) {
  return ascii::begins_with(content_type, "text/event-stream");
}

bool is_compressible(std::string_view content_type) {
  // An event stream stays open for long, and would hold a compressor's memory all that time.
  if (is_event_stream(content_type)) return false;
  const std::string_view type = ascii::trim(ascii::take_until(content_type, ';'));
  return ascii::begins_with(type, "text/") || type.ends_with("json") || type.ends_with("xml") ||
         type.ends_with("javascript") || type == "application/wasm";
}

}  // namespace fanout::web::internal
