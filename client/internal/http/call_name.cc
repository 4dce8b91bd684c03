#include "fanout/client/internal/http/call_name.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>

#include "fanout/base/ascii.h"
#include "fanout/base/text.h"
#include "fanout/client/internal/http/url_pattern.h"

namespace fanout::internal {
namespace {

// Those for which HttpService has a function that takes a pattern.
constexpr std::array<std::string_view, 5> kTypedMethods = {"GET", "PUT", "DELETE", "POST", "PATCH"};
constexpr std::array<std::string_view, 7> kUsualMethods = {"GET",   "PUT",  "DELETE", "POST",
                                                           "PATCH", "HEAD", "OPTIONS"};

}  // namespace

bool is_method_and_pattern(std::string_view name) {
  const std::size_t end = name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (end == 0 || end == std::string_view::npos || name[end] != ' ') return false;
  const std::string_view pattern = name.substr(end + 1);
  return pattern == "*" || begins_a_target(pattern);
}

std::string_view method_in_name(std::string_view method) {
  const auto* found = std::ranges::find(kUsualMethods, method);
  return found != kUsualMethods.end() ? *found : "OTHER";
}

bool can_name_an_http_call(std::string_view name) {
  if (!is_method_and_pattern(name)) return false;
  std::string_view pattern = name;
  const std::string_view method = ascii::take_until(pattern, ' ');
  if (pattern == "*") return method == method_in_name(method);
  return std::ranges::count(kTypedMethods, method) > 0 &&
         std::ranges::all_of(absl::StrReplaceAll(to_absl(pattern), {{"{}", ""}}),
                             is_target_character);
}

}  // namespace fanout::internal
