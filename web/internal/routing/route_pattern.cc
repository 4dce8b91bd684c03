#include "fanout/web/internal/routing/route_pattern.h"

#include <algorithm>
#include <stdexcept>

#include "fanout/base/ascii.h"
#include "fanout/web/url.h"

namespace fanout::web::internal {
namespace {

// Takes "/a" off "/a/b" and returns "a".
std::string_view take_segment(std::string_view& path) {
  const std::string_view segment = path.substr(1, path.find('/', 1) - 1);
  path.remove_prefix(segment.size() + 1);
  return segment;
}

bool spells(std::string_view segment, const std::string& literal) {
  return segment.find('%') == std::string_view::npos ? segment == literal
                                                     : url_decode(segment) == literal;
}

}  // namespace

RoutePattern::RoutePattern(std::string_view pattern) {
  const auto refuse = [&](const char* reason) {
    throw std::invalid_argument("route \"" + std::string(pattern) + "\": " + reason);
  };
  if (!pattern.starts_with('/')) refuse("it must start with /");
  for (std::string_view rest = pattern; !rest.empty();) {
    std::string_view text = take_segment(rest);
    if (text.find('?') != std::string_view::npos) refuse("read the query with request.query()");
    if (text.starts_with(':') || text == "*") refuse("a parameter is written {name} or {name...}");
    if (text.find_first_of("{}") == std::string_view::npos) {
      segments_.push_back({Kind::kLiteral, url_decode(text)});
      continue;
    }
    if (!text.starts_with('{') || !text.ends_with('}')) refuse("{name} must be a whole segment");
    text = text.substr(1, text.size() - 2);
    const Kind kind = text.ends_with("...") ? Kind::kRest : Kind::kParam;
    if (kind == Kind::kRest) text.remove_suffix(3);
    if (kind == Kind::kRest && !rest.empty()) refuse("{name...} must come last");
    const auto is_taken = [&](const Segment& s) {
      return s.kind != Kind::kLiteral && s.text == text;
    };
    if (!ascii::is_token(text) || std::ranges::any_of(segments_, is_taken)) {
      refuse("each parameter needs a name of its own");
    }
    segments_.push_back({kind, std::string(text)});
  }
}

bool RoutePattern::matches(std::string_view path) const {
  for (const auto& [kind, text] : segments_) {
    if (!path.starts_with('/')) return false;
    if (kind == Kind::kRest) return true;
    const std::string_view segment = take_segment(path);
    if (kind == Kind::kParam ? segment.empty() : !spells(segment, text)) return false;
  }
  return path.empty();
}

void RoutePattern::bind(Request& request) const {
  std::string_view path = request.path();
  for (const auto& [kind, text] : segments_) {
    const std::string_view value = kind == Kind::kRest ? path.substr(1) : take_segment(path);
    if (kind != Kind::kLiteral) request.add_param(text, url_decode(value));
  }
}

bool RoutePattern::outranks(const RoutePattern& other) const {
  return std::ranges::lexicographical_compare(segments_, other.segments_, {}, &Segment::kind,
                                              &Segment::kind);
}

bool RoutePattern::matches_same_paths(const RoutePattern& other) const {
  return std::ranges::equal(segments_, other.segments_, [](const Segment& a, const Segment& b) {
    return a.kind == b.kind && (a.kind != Kind::kLiteral || a.text == b.text);
  });
}

}  // namespace fanout::web::internal
