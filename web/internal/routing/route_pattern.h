#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/web/request.h"

namespace fanout::web::internal {

enum class SegmentKind : std::uint8_t { kLiteral, kParam, kRest };

struct PatternSegment {
  SegmentKind kind;
  std::string text;  // The literal in normal form, or the parameter's name.
};

// A path such as "/users/{name}/files/{path...}". The paths that it is given are in normal form.
class RoutePattern {
 public:
  // No segments: the prefix of a whole site.
  RoutePattern() = default;

  // Throws std::invalid_argument for a pattern that is malformed, or that no path could match.
  explicit RoutePattern(std::string_view pattern);

  [[nodiscard]] const std::vector<PatternSegment>& segments() const { return segments_; }
  [[nodiscard]] bool ends_in_rest() const {
    return !segments_.empty() && segments_.back().kind == SegmentKind::kRest;
  }

  // The end of a matching path that {name...} takes, or nothing if the pattern has none.
  [[nodiscard]] std::string_view rest_of(std::string_view path) const;

  // Gives a request its parameters. Its path matches the pattern, or starts with a match.
  void bind(Request& request) const;

  // Whether a parameter has a name such as {token} or {api_key}, which keeps it out of logs.
  [[nodiscard]] bool has_secrets() const { return has_secrets_; }

  // A path as bind() takes it, with a * for each such parameter.
  [[nodiscard]] std::string masked(std::string_view path) const;

 private:
  std::vector<PatternSegment> segments_;
  bool has_secrets_ = false;
};

}  // namespace fanout::web::internal
