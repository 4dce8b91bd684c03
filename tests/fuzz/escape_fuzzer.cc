// Whatever the bytes, each escaper gives UTF-8 that cannot end its place and that means the same.

#include <absl/strings/str_replace.h>

#include <string>
#include <string_view>

#include "fanout/base/text.h"
#include "fanout/base/utf8.h"
#include "fanout/web/internal/html/escape.h"
#include "fanout/web/url.h"
#include "tests/fuzz/property.h"

namespace fanout::test {
namespace {

using namespace std::string_view_literals;
using namespace web::internal;

std::string escaped(void (*append)(std::string&, std::string_view), std::string_view text,
                    std::string_view never) {
  std::string out;
  append(out, text);
  require(internal::find_invalid_utf8(out) == std::string::npos);
  require(out.find_first_of(never) == std::string::npos);
  return out;
}

bool has_bare_quote(const std::string& text) {
  const std::string bare = absl::StrReplaceAll(text, {{R"(\\)", ""}, {R"(\")", ""}});
  return bare.find('"') != std::string::npos || bare.ends_with('\\');
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  const std::string valid = escaped(append_utf8, text, "");
  require((valid == text) == (internal::find_invalid_utf8(text) == std::string::npos));

  const std::string html = escaped(append_html, text, "<>\"'\0"sv);
  require(
      absl::StrReplaceAll(
          html, {{"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&#39;", "'"}, {"&amp;", "&"}}) ==
      absl::StrReplaceAll(valid, {{absl::string_view("\0", 1), "\uFFFD"}}));

  require(!has_bare_quote(escaped(append_script_string, text, "<&\n\r\0"sv)));
  require(!has_bare_quote(escaped(append_script_json_characters, text, "<&\n\r\t\x1f\0"sv)));
  escaped(append_script_json, text, "<&\0"sv);

  const std::string part = escaped(append_url_part, text, "<>\"'&/\\?#:@,; \t\n\r\0"sv);
  require(part == web::url_encode(text) && internal::percent_decoded(part) == text);
  require(web::url_decode(part) == valid);
  require(internal::find_invalid_utf8(web::url_decode(text)) == std::string::npos);
  const std::string url = escaped(append_url, text, "<>\"\\ \t\n\r\0"sv);
  require(escaped(append_url, url, "") == url);
  return 0;
}

}  // namespace fanout::test
