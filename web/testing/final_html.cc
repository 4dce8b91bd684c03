#include <absl/strings/escaping.h>

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/page/fill.h"
#include "fanout/web/testing/fetch.h"

namespace fanout::web::testing {
namespace {

using namespace internal;

// The HTML of the latest fill for each id.
using Fills = std::map<std::string_view, std::string>;

// Reads a call such as $fo(ID,"HTML").
std::pair<std::string_view, std::string> read_call(std::string_view call) {
  ascii::take_until(call, '(');
  const std::string_view id = ascii::take_until(call, ',');
  // CUnescape reads \x3ca as one escape; JavaScript reads two digits.
  std::string quoted(call.substr(1, call.size() - 3));
  for (std::size_t at = 0; (at = quoted.find('\\', at)) != std::string::npos; at += 2) {
    if (quoted[at + 1] == 'x') quoted.replace(at + 1, 3, "074");
  }
  std::string html;
  absl::CUnescape(quoted, &html);
  return {id, html};
}

// Does what `code` would at the end of `page`, but only notes a fill. False if it is not fanout's.
bool run_script(std::string_view code, std::string& page, Fills& fills) {
  if (code.starts_with(kFillCall)) {
    auto [id, html] = read_call(code);
    fills[id] = std::move(html);
  } else if (code.starts_with(kPlaceholderCall)) {
    const auto [id, html] = read_call(code);
    page.append(kOpeningMarker).append(id).append("-->").append(html);
    page.append(kClosingMarker).append(id).append("-->");
  } else if (code.starts_with(kMarkCall)) {
    ascii::take_until(code, '"');
    page.append("<!--").append(ascii::take_until(code, '"')).append("-->");
  } else {
    return defines_fill_functions(code);
  }
  return true;
}

// Returns `streamed` with markers in place of fanout's scripts.
std::string run_scripts(std::string_view streamed, Fills& fills) {
  std::string page;
  while (true) {
    const std::size_t tag = streamed.find("<script");
    const std::size_t end = streamed.find(kScriptEnd, tag);
    if (end == std::string_view::npos) return page.append(streamed);
    const std::size_t begin = streamed.find('>', tag) + 1;
    const std::string_view script = streamed.substr(tag, end + kScriptEnd.size() - tag);
    page += streamed.substr(0, tag);
    const bool is_data = script.starts_with("<script type=");
    if (is_data || !run_script(streamed.substr(begin, end - begin), page, fills)) page += script;
    streamed.remove_prefix(tag + script.size());
  }
}

// Appends `html` with each pair of markers replaced by its fill, or else by what stands between.
void apply_fills(std::string& out, std::string_view html, const Fills& fills) {
  for (std::size_t at = 0; (at = html.find(kOpeningMarker)) != std::string_view::npos;) {
    out += html.substr(0, at);
    html.remove_prefix(at + kOpeningMarker.size());
    const std::string_view id = html.substr(0, html.find('-'));
    ascii::take_until(html, '>');
    const std::string_view marked =
        html.substr(0, html.find(std::string(kClosingMarker).append(id).append("-->")));
    html.remove_prefix(marked.size());
    ascii::take_until(html, '>');
    const auto fill = fills.find(id);
    apply_fills(out, fill == fills.end() ? marked : fill->second, fills);
  }
  out += html;
}

}  // namespace

// Does to the text of a streamed page what its fills do in a browser.
std::string Fetched::html() const {
  const std::string whole = body();
  Fills fills;
  const std::string page =
      run_scripts(std::string_view(whole).substr(0, whole.find(kCopyStart)), fills);
  std::string html;
  apply_fills(html, page, fills);
  return html;
}

}  // namespace fanout::web::testing
