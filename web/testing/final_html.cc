#include <absl/strings/escaping.h>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/page/fill.h"
#include "fanout/web/testing/fetch.h"

namespace fanout::web::testing {
namespace {

using namespace internal;

void fill(std::string& page, std::string_view call) {
  call.remove_prefix(kFillCall.size());
  const std::size_t id = std::stoul(std::string(ascii::take_until(call, ',')));
  std::string html;
  // CUnescape reads \x3ca as one escape; JavaScript reads two digits.
  std::string quoted(call.substr(1, call.size() - 3));
  for (std::size_t at = 0; (at = quoted.find('\\', at)) != std::string::npos; at += 2) {
    if (quoted[at + 1] == 'x') quoted.replace(at + 1, 3, "074");
  }
  absl::CUnescape(quoted, &html);
  const std::string opening = opening_marker(id);
  const std::size_t begin = page.find(opening) + opening.size();
  page.replace(begin, page.find(closing_marker(id), begin) - begin, html);
}

void erase_markers(std::string& page, std::string_view prefix) {
  for (std::size_t at = 0; (at = page.find(prefix, at)) != std::string::npos;) {
    page.erase(at, page.find('>', at) + 1 - at);
  }
}

}  // namespace

// Does to the text of a streamed page what its fills do in a browser.
std::string Fetched::html() const {
  const std::string whole = body();
  std::string_view streamed = whole;
  std::string page;
  while (true) {
    const std::size_t tag = streamed.find("<script");
    const std::size_t end = streamed.find(kScriptEnd, tag);
    if (end == std::string_view::npos) break;
    const std::size_t begin = streamed.find('>', tag) + 1;
    const std::string_view code = streamed.substr(begin, end - begin);
    const bool is_data = streamed.substr(tag).starts_with("<script type=");
    const bool is_fill = !is_data && code.starts_with(kFillCall);
    const bool is_ours = is_fill || is_fill_function(code);
    page += streamed.substr(0, is_ours ? tag : end + kScriptEnd.size());
    if (is_fill) fill(page, code);
    streamed.remove_prefix(end + kScriptEnd.size());
  }
  page += streamed;
  erase_markers(page, "<!--fo:");
  erase_markers(page, "<!--/fo:");
  return page;
}

}  // namespace fanout::web::testing
