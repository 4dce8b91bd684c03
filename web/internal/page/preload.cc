// Page::preload.

#include <absl/strings/str_cat.h>

#include <stdexcept>
#include <string>
#include <string_view>

#include "fanout/base/ascii.h"
#include "fanout/base/percent_encoding.h"
#include "fanout/base/text.h"
#include "fanout/web/internal/html/html_rules.h"
#include "fanout/web/internal/page/response_writer.h"
#include "fanout/web/page.h"

namespace fanout::web {
namespace {

using fanout::internal::to_absl;
using internal::is_one_of;

std::string_view kind_of(std::string_view url) {
  const std::string_view path = url.substr(0, url.find_first_of("?#"));
  const std::string_view extension = path.substr(path.rfind('.') + 1);
  if (is_one_of(extension, {"css"})) return "style";
  if (is_one_of(extension, {"js"})) return "script";
  if (is_one_of(extension, {"mjs"})) return "module";
  if (is_one_of(extension, {"otf", "ttf", "woff", "woff2"})) return "font";
  if (is_one_of(extension, {"avif", "gif", "jpeg", "jpg", "png", "svg", "webp"})) return "image";
  return {};
}

// A browser uses what it has preloaded only if the page asks for it in the same way.
std::string parameters_for(std::string_view as) {
  if (as == "module") return "rel=modulepreload";
  if (as == "font" || as == "fetch")
    return absl::StrCat("rel=preload; as=", to_absl(as), "; crossorigin");
  if (as == "style" || as == "script" || as == "image")
    return absl::StrCat("rel=preload; as=", to_absl(as));
  throw std::invalid_argument(
      "Page::preload needs to be told what the URL is: style, script, module, font, image or "
      "fetch");
}

}  // namespace

void Page::preload(std::string_view url, std::string_view as) {
  // Nothing in the URL may end it, or the header.
  static constexpr ascii::ByteSet kKept = ascii::alphanumerics_and("-._~:/?#[]@!$&'()*+,;=%");
  std::string link = "<";
  fanout::internal::append_percent_encoded(link, url, kKept);
  link += ">; " + parameters_for(as.empty() ? kind_of(url) : as);
  response_.head("preload").headers.add("Link", link);
  Headers hints;
  hints.add("Link", link);
  response_.sink().send_early_hints(hints);
}

}  // namespace fanout::web
