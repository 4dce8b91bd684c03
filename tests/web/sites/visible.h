#pragma once

#include <cctype>
#include <cstddef>
#include <string_view>

namespace fanout::test {

// How many characters other than spaces the <body> of `html` shows. Safari paints from 200 on.
inline std::size_t visible_characters(std::string_view html) {
  std::size_t count = 0;
  bool in_tag = false;
  for (const char c : html.substr(html.find("<body>"))) {
    in_tag |= c == '<';
    if (!in_tag && std::isgraph(static_cast<unsigned char>(c)) != 0) ++count;
    in_tag &= c != '>';
  }
  return count;
}

}  // namespace fanout::test
