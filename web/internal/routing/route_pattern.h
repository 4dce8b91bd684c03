#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/web/request.h"

namespace fanout::web::internal {

// A path such as "/users/{name}/files/{path...}". The paths that it is given are in normal form.
class RoutePattern {
 public:
  enum class Kind : std::uint8_t { kLiteral, kParam, kRest };
  struct Segment {
    Kind kind;
    std::string text;  // The literal in normal form, or the parameter's name.
  };

  // No segments: the prefix of a whole site.
  RoutePattern() = default;

  // Throws std::invalid_argument for a pattern that is malformed, or that no path could match.
  explicit RoutePattern(std::string_view pattern);

  [[nodiscard]] const std::vector<Segment>& segments() const { return segments_; }
  [[nodiscard]] bool ends_in_rest() const {
    return !segments_.empty() && segments_.back().kind == Kind::kRest;
  }

  // The end of a matching path that {name...} takes, or nothing if the pattern has none.
  [[nodiscard]] std::string_view rest_of(std::string_view path) const;

  // Gives a request its parameters. Its path matches the pattern, or starts with a match.
  void bind(Request& request) const;

 private:
  std::vector<Segment> segments_;
};

}  // namespace fanout::web::internal
