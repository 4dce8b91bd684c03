#include <absl/strings/escaping.h>

#include <map>
#include <string>
#include <string_view>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/page/fill.h"
#include "fanout/web/testing/fetch.h"

namespace fanout::web::testing {
namespace {

using namespace internal;

// The HTML of the latest fill for each id.
using Fills = std::map<std::string_view, std::string>;

// `call` is $fo(ID,"HTML").
void add_fill(Fills& fills, std::string_view call) {
  call.remove_prefix(kFillCall.size());
  const std::string_view id = ascii::take_until(call, ',');
  // CUnescape reads \x3ca as one escape; JavaScript reads two digits.
  std::string quoted(call.substr(1, call.size() - 3));
  for (std::size_t at = 0; (at = quoted.find('\\', at)) != std::string::npos; at += 2) {
    if (quoted[at + 1] == 'x') quoted.replace(at + 1, 3, "074");
  }
  absl::CUnescape(quoted, &fills[id]);
}

// Returns `streamed` without fanout's scripts.
std::string extract_fills(std::string_view streamed, Fills& fills) {
  std::string page;
  while (true) {
    const std::size_t tag = streamed.find("<script");
    const std::size_t end = streamed.find(kScriptEnd, tag);
    if (end == std::string_view::npos) return page.append(streamed);
    const std::size_t begin = streamed.find('>', tag) + 1;
    const std::string_view code = streamed.substr(begin, end - begin);
    const bool is_data = streamed.substr(tag).starts_with("<script type=");
    const bool is_fill = !is_data && code.starts_with(kFillCall);
    const bool is_ours = is_fill || is_fill_function(code);
    page += streamed.substr(0, is_ours ? tag : end + kScriptEnd.size());
    if (is_fill) add_fill(fills, code);
    streamed.remove_prefix(end + kScriptEnd.size());
  }
}

// Appends `html` with each pair of markers replaced by its fill, or else by its placeholder.
void apply_fills(std::string& out, std::string_view html, const Fills& fills) {
  for (std::size_t at = 0; (at = html.find(kOpeningMarker)) != std::string_view::npos;) {
    out += html.substr(0, at);
    html.remove_prefix(at + kOpeningMarker.size());
    const auto fill = fills.find(html.substr(0, html.find('-')));
    ascii::take_until(html, '>');
    const std::string_view marked = html.substr(0, html.find(kClosingMarker));
    html.remove_prefix(marked.size());
    ascii::take_until(html, '>');
    if (fill == fills.end()) {
      out += bare_placeholder(marked);
    } else {
      apply_fills(out, fill->second, fills);
    }
  }
  out += html;
}

}  // namespace

// Does to the text of a streamed page what its fills do in a browser.
std::string Fetched::html() const {
  const std::string whole = body();
  Fills fills;
  const std::string page =
      extract_fills(std::string_view(whole).substr(0, whole.find(kCopiesMarker)), fills);
  std::string html;
  apply_fills(html, page, fills);
  return html;
}

}  // namespace fanout::web::testing
