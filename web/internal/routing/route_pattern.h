#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/web/request.h"

namespace fanout::web::internal {

// A path such as "/users/{name}/files/{path...}".
class RoutePattern {
 public:
  // Throws std::invalid_argument for a pattern that is malformed.
  explicit RoutePattern(std::string_view pattern);

  [[nodiscard]] bool matches(std::string_view path) const;

  // Gives a request whose path matches its parameters.
  void bind(Request& request) const;

  // Of two patterns that match a path, the one that is first to be more specific wins.
  [[nodiscard]] bool outranks(const RoutePattern& other) const;

  [[nodiscard]] bool matches_same_paths(const RoutePattern& other) const;

 private:
  enum class Kind : std::uint8_t { kLiteral, kParam, kRest };  // The most specific first.
  struct Segment {
    Kind kind;
    std::string text;  // The decoded literal, or the parameter's name.
  };

  std::vector<Segment> segments_;
};

}  // namespace fanout::web::internal
