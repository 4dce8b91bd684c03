// The first line of the input is a target, and each other line a route's pattern. A path has one
// normal form, the tree finds the route that trying every pattern finds, and the parameters say
// just what the path that middleware sees says.

#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/routing/path.h"
#include "fanout/web/internal/routing/route_pattern.h"
#include "fanout/web/router.h"
#include "fanout/web/url.h"
#include "tests/fuzz/property.h"

namespace fanout::test {
namespace {

using web::internal::RoutePattern;
using Kind = web::internal::SegmentKind;

bool matches(const RoutePattern& pattern, std::string_view path) {
  for (const auto& [kind, text] : pattern.segments()) {
    if (!path.starts_with('/')) return false;
    if (kind == Kind::kRest) return true;
    const std::string_view segment = web::internal::take_segment(path);
    if (kind == Kind::kParam ? segment.empty() : segment != text) return false;
  }
  return path.empty();
}

bool is_more_specific(const RoutePattern& a, const RoutePattern& b) {
  return std::ranges::lexicographical_compare(a.segments(), b.segments(), {},
                                              &web::internal::PatternSegment::kind,
                                              &web::internal::PatternSegment::kind);
}

void require_normal(std::string_view path) {
  require(web::internal::normal_path(path) == path);
  if (!path.starts_with('/')) return;
  require(std::ranges::all_of(path, [](char c) { return c > ' ' && c < 0x7F && c != '\\'; }));
  for (const char* never : {"//", "/./", "/../", "%2E", "%2f"}) {
    require(path.find(never) == std::string_view::npos);
  }
}

void require_params_spell_the_path(const RoutePattern& pattern, const web::Request& request) {
  std::string spelled;
  for (const auto& [kind, text] : pattern.segments()) {
    spelled += '/' + (kind == Kind::kLiteral ? web::url_decode(text) : request.param(text));
  }
  require(spelled == web::url_decode(request.path()));
  require(pattern.rest_of(request.path()).find("%2F") == std::string_view::npos);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string_view lines(reinterpret_cast<const char*>(data), size);
  web::Request request("GET", ascii::take_until(lines, '\n'));
  const std::string path(request.path());
  require_normal(path);

  web::Router router;
  std::vector<RoutePattern> matching;
  while (!lines.empty()) {
    const std::string_view pattern = ascii::take_until(lines, '\n');
    try {
      router.get(pattern, {});
    } catch (const std::invalid_argument&) {
      continue;
    }
    if (matches(RoutePattern(pattern), path)) matching.emplace_back(pattern);
  }
  const web::RouteInfo* route = router.match(request);
  require_normal(request.path());
  if (route == nullptr) {
    require(matching.empty() || request.path() != path);
    return 0;
  }
  const RoutePattern found(route->pattern);
  require(matches(found, path) && matches(found, request.path()));
  for (const RoutePattern& other : matching) require(!is_more_specific(other, found));
  require_params_spell_the_path(found, request);
  return 0;
}

}  // namespace fanout::test
