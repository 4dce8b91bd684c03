#include "fanout/web/internal/page/caching.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/header_value.h"
#include "fanout/web/internal/html/html_rules.h"

namespace fanout::web::internal {
namespace {

using Names = std::initializer_list<std::string_view>;

constexpr std::string_view kCacheControl = "Cache-Control";

// CDNs have names of their own, such as CDN-Cache-Control.
bool holds_directives(std::string_view name) {
  const std::size_t prefix = name.size() - std::min(name.size(), kCacheControl.size());
  return is_one_of(name.substr(prefix), {kCacheControl}) ||
         is_one_of(name, {"Edge-Control", "Surrogate-Control"});
}

template <class Predicate>
bool any_directive(std::string_view value, Predicate predicate) {
  while (!value.empty()) {
    if (predicate(ascii::trim(ascii::take_until(value, ',')))) return true;
  }
  return false;
}

// In any line of the header `name`.
bool has_directive(const Headers& headers, std::string_view name, Names directives) {
  return std::ranges::any_of(list_of(headers, name),
                             [&](std::string_view found) { return is_one_of(found, directives); });
}

bool bars_shared_caches(const Headers& headers, std::string_view name) {
  return has_directive(headers, name, {"no-cache", "no-store", "private"});
}

bool is_invitation(std::string_view directive) {
  const std::string_view name = ascii::take_until(directive, '=');
  if (is_one_of(name, {"public"})) return true;
  return directive != "0" && is_one_of(name, {"cache-maxage", "max-age", "s-maxage",
                                              "stale-if-error", "stale-while-revalidate"});
}

bool is_validator(std::string_view name) { return is_one_of(name, {"ETag", "Last-Modified"}); }

}  // namespace

bool permits_caching(std::string_view name, std::string_view value) {
  if (is_one_of(name, {"Age", "Expires", "X-Accel-Expires"})) return true;
  return holds_directives(name) && any_directive(value, [](std::string_view directive) {
           return !is_one_of(directive, {"max-age=0", "must-revalidate", "no-cache", "no-store",
                                         "no-transform", "private"});
         });
}

bool invites_shared_caches(const Headers& headers) {
  for (const auto [name, value] : headers) {
    if (is_one_of(name, {"X-Accel-Expires"}) && value != "0") return true;
    // Even under no-cache a copy is kept, and is served for as long as its validator gets a 304.
    if (is_validator(name) && !has_directive(headers, kCacheControl, {"no-store", "private"})) {
      return true;
    }
    // Anything but a date, such as "0", means that it has expired.
    if (is_one_of(name, {"Expires"}) && value.ends_with("GMT") &&
        !bars_shared_caches(headers, kCacheControl)) {
      return true;
    }
    if (holds_directives(name) && any_directive(value, is_invitation) &&
        !bars_shared_caches(headers, name)) {
      return true;
    }
  }
  return false;
}

bool forbids_transforms(const Headers& headers) {
  return has_directive(headers, kCacheControl, {"no-transform"});
}

void forbid_caching(Headers& headers) {
  Headers kept;
  for (const auto [name, value] : headers) {
    if (!is_validator(name) && !permits_caching(name, value)) kept.add(name, value);
  }
  // Many caches keep a 200 that says nothing, for a time of their own choosing.
  if (!has_directive(kept, kCacheControl, {"no-store"})) {
    kept.set(kCacheControl, forbids_transforms(headers) ? "no-store, no-transform" : "no-store");
  }
  headers = std::move(kept);
}

}  // namespace fanout::web::internal
