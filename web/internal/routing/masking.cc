#include "fanout/web/internal/routing/masking.h"

#include <algorithm>
#include <cstddef>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/routing/path.h"
#include "fanout/web/url.h"

namespace fanout::web::internal {
namespace {

// Takes what comes before the first of `ends` off `text`.
std::string_view take_before(std::string_view& text, std::string_view ends) {
  const std::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(taken.size());
  return taken;
}

// Takes "https://user@host" off `url`, if it starts so.
void move_origin(std::string& out, std::string_view& url) {
  const std::size_t slash = url.find_first_of("/?#");
  if (slash == 0 || slash == std::string_view::npos || !url.substr(slash).starts_with("//")) return;
  out += url.substr(0, slash + 2);
  url.remove_prefix(slash + 2);
  const std::string_view authority = take_before(url, "/?#");
  const std::size_t at = authority.rfind('@');
  if (at != std::string_view::npos) out += '*';
  out += authority.substr(at != std::string_view::npos ? at : 0);
}

void append_path(std::string& out, std::string_view path, const RouteTable* routes) {
  if (routes != nullptr && routes->has_secrets()) {
    const std::string normal = normal_path(path);
    const RoutePattern* pattern = routes->pattern_with_secrets(normal);
    // A link that has gained a final slash gets 404, and its secret is then still unused.
    if (pattern == nullptr && normal.size() > 1 && normal.ends_with('/')) {
      pattern = routes->pattern_with_secrets(std::string_view(normal).substr(0, normal.size() - 1));
    }
    if (pattern != nullptr) {
      out += pattern->masked(normal);
      return;
    }
  }
  out += path;
}

void append_field(std::string& out, std::string_view field,
                  std::span<const std::string> shown_keys) {
  std::string_view value = field;
  const std::string_view key = ascii::take_until(value, '=');
  if (field.empty() ||
      (!shown_keys.empty() && std::ranges::find(shown_keys, url_decode(key)) != shown_keys.end())) {
    out += field;
    return;
  }
  // A key with no value may itself be a token, perhaps with the padding of Base64.
  if (value.find_first_not_of('=') != std::string_view::npos) out.append(key).append("=");
  out += '*';
}

}  // namespace

void append_masked_url(std::string& out, std::string_view url, const RouteTable* routes,
                       std::span<const std::string> shown_keys) {
  move_origin(out, url);
  append_path(out, take_before(url, "?#"), routes);
  while (!url.empty() && !url.starts_with('#')) {
    out += url.front();  // The ? or &.
    url.remove_prefix(1);
    append_field(out, take_before(url, "&#"), shown_keys);
  }
  if (!url.empty()) out += "#*";
}

}  // namespace fanout::web::internal
