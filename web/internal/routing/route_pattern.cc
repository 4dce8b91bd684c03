#include "fanout/web/internal/routing/route_pattern.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/routing/path.h"
#include "fanout/web/url.h"

namespace fanout::web::internal {
namespace {

bool is_secret(const PatternSegment& segment) {
  static constexpr std::array kEndings = {"code",   "key",       "password",
                                          "secret", "signature", "token"};
  const std::string name = absl::AsciiStrToLower(segment.text);
  return segment.kind != SegmentKind::kLiteral &&
         std::ranges::any_of(kEndings, [&](const char* ending) { return name.ends_with(ending); });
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
      std::string literal = normal_segment(text);
      if (literal == "." || literal == ".." || (literal.empty() && !rest.empty())) {
        refuse("a request's path never has //, /./ or /../ in it");
      }
      segments_.push_back({SegmentKind::kLiteral, std::move(literal)});
      continue;
    }
    if (!text.starts_with('{') || !text.ends_with('}')) refuse("{name} must be a whole segment");
    text = text.substr(1, text.size() - 2);
    const SegmentKind kind = text.ends_with("...") ? SegmentKind::kRest : SegmentKind::kParam;
    if (kind == SegmentKind::kRest) text.remove_suffix(3);
    if (kind == SegmentKind::kRest && !rest.empty()) refuse("{name...} must come last");
    const auto is_taken = [&](const PatternSegment& s) {
      return s.kind != SegmentKind::kLiteral && s.text == text;
    };
    if (!ascii::is_token(text) || std::ranges::any_of(segments_, is_taken)) {
      refuse("each parameter needs a name of its own");
    }
    segments_.push_back({kind, std::string(text)});
  }
  has_secrets_ = std::ranges::any_of(segments_, is_secret);
}

std::string_view RoutePattern::rest_of(std::string_view path) const {
  if (!ends_in_rest()) return {};
  for (std::size_t i = 1; i < segments_.size(); ++i) take_segment(path);
  return path.substr(1);
}

void RoutePattern::bind(Request& request) const {
  std::string_view path = request.path();
  for (const auto& [kind, text] : segments_) {
    const std::string_view value = kind == SegmentKind::kRest ? path.substr(1) : take_segment(path);
    if (kind != SegmentKind::kLiteral) request.add_param(text, url_decode(value));
  }
}

std::string RoutePattern::masked(std::string_view path) const {
  std::string shown;
  for (const PatternSegment& segment : segments_) {
    const std::string_view value =
        segment.kind == SegmentKind::kRest ? std::exchange(path, {}).substr(1) : take_segment(path);
    shown.append("/").append(is_secret(segment) ? "*" : value);
  }
  return shown.append(path);
}

}  // namespace fanout::web::internal
