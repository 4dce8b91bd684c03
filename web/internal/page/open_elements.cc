#include "fanout/web/internal/page/open_elements.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "fanout/base/ascii.h"

namespace fanout::web::internal {
namespace {

constexpr std::array<std::string_view, 13> kVoidElements = {
    "area",  "base", "br",   "col",    "embed", "hr", "img",
    "input", "link", "meta", "source", "track", "wbr"};

// Takes the rest of a tag off `html` and returns it, without its ">".
std::string_view take_tag(std::string_view& html) {
  char quote = 0;
  std::size_t size = 0;
  for (; size < html.size() && (quote != 0 || html[size] != '>'); ++size) {
    if (html[size] == quote) {
      quote = 0;
    } else if (quote == 0 && (html[size] == '"' || html[size] == '\'')) {
      quote = html[size];
    }
  }
  const std::string_view tag = html.substr(0, size);
  html.remove_prefix(size);
  return tag;
}

}  // namespace

void OpenElements::read(std::string_view html) {
  for (ascii::take_until(html, '<'); !html.empty(); ascii::take_until(html, '<')) {
    const bool is_end_tag = html.starts_with('/');
    if (is_end_tag) html.remove_prefix(1);
    reaches_outside_ |= ascii::begins_with(html, "!doctype");
    if (html.empty() || !ascii::is_letter(html.front())) continue;
    const std::string_view tag = take_tag(html);
    std::string name(tag.substr(0, tag.find_first_of(" \t\n\r\f/")));
    std::ranges::transform(name, name.begin(), ascii::to_lower);
    reaches_outside_ |= name == "html" || name == "head" || name == "body";
    if (is_end_tag) {
      const auto innermost = std::find(names_.rbegin(), names_.rend(), name);
      if (innermost == names_.rend()) {
        reaches_outside_ = true;
      } else {
        names_.erase(innermost.base() - 1, names_.end());
      }
    } else if (!tag.ends_with('/') && std::ranges::count(kVoidElements, name) == 0) {
      names_.push_back(name);
    }
  }
}

}  // namespace fanout::web::internal
