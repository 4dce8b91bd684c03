#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string_view>

#include "fanout/base/ascii.h"

// What the names of elements and attributes mean for a hole.
namespace fanout::web::internal {

// In a constant expression this stops the build, and the compiler prints `reason`.
constexpr void refuse_html(const char* reason) {
  if (reason != nullptr) throw std::invalid_argument(reason);
}

// Ignores case.
constexpr bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::any_of(words.begin(), words.end(),
                     [&](std::string_view word) { return ascii::equal_ignoring_case(text, word); });
}

// The scheme that a browser reads from the start of a URL; empty for a relative one.
class Scheme {
 public:
  constexpr explicit Scheme(std::string_view url) {
    for (const char c : url) {
      if (c == ':') return;
      const bool leading_blank = size_ == 0 && static_cast<unsigned char>(c) <= ' ';
      if (leading_blank || c == '\t' || c == '\n' || c == '\r') continue;
      const bool inner = ascii::is_digit(c) || c == '+' || c == '-' || c == '.';
      if (!ascii::is_letter(c) && !(inner && size_ > 0)) break;
      if (size_ < sizeof name_) name_[size_++] = c;
    }
    size_ = 0;
  }

  constexpr bool is_safe() const { return is_one_of(name(), {"", "http", "https", "mailto"}); }
  constexpr bool is_code() const {
    return is_one_of(name(), {"javascript", "vbscript", "data", "blob"});
  }

 private:
  constexpr std::string_view name() const { return {name_, size_}; }

  char name_[16] = {};
  std::size_t size_ = 0;
};

enum class AttributeKind : std::uint8_t { kText, kUrl, kUrlList };

// What the value of an attribute is. Refuses the attributes in which no escaping makes data safe.
constexpr AttributeKind classify_attribute(std::string_view tag, std::string_view name) {
  if (ascii::begins_with(name, "on")) {
    refuse_html("a hole cannot go in an on* handler: put the value in a data- attribute");
  }
  if (is_one_of(name, {"style"})) {
    refuse_html("a hole cannot go in a style attribute: choose a class instead");
  }
  if (is_one_of(name, {"srcdoc"})) refuse_html("a hole cannot go in srcdoc, which holds HTML");
  if (is_one_of(tag, {"animate", "set"}) &&
      is_one_of(name, {"attributename", "by", "from", "to", "values"})) {
    refuse_html("a hole cannot go in an SVG animation, which can set a link to a script");
  }
  if (is_one_of(name, {"imagesrcset", "ping", "srcset"})) return AttributeKind::kUrlList;
  if (!is_one_of(name, {"action", "background", "cite", "codebase", "data", "formaction", "href",
                        "longdesc", "manifest", "poster", "src", "xlink:href"})) {
    return AttributeKind::kText;
  }
  if (is_one_of(tag, {"base", "embed", "frame", "iframe", "object", "script", "use"})) {
    refuse_html("a hole cannot go in a URL that loads code (script, iframe, object, base...)");
  }
  return AttributeKind::kUrl;
}

// Whether a <link> with this rel only names or shows what it points to.
constexpr bool is_passive_link(std::string_view rel) {
  return is_one_of(rel, {"alternate", "apple-touch-icon", "author", "canonical", "dns-prefetch",
                         "help", "icon", "license", "me", "next", "preconnect", "prev"});
}

}  // namespace fanout::web::internal
