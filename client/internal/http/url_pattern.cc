#include "fanout/client/internal/http/url_pattern.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "fanout/base/percent_encoding.h"
#include "fanout/base/text.h"

namespace fanout::internal {
namespace {

// Whether a server might drop this segment of a path, or take it for a step up. Encoding is no
// protection: nginx and others decode "..%2F" first, and then resolve it.
bool moves_the_path(std::string_view segment) {
  if (segment.find_first_of(".%") == std::string_view::npos) return segment.empty();
  const std::string decoded = percent_decoded(segment);
  bool names_something = false;
  for (const absl::string_view part : absl::StrSplit(decoded, absl::ByAnyChar("/\\"))) {
    if (part == "..") return true;
    if (!part.empty() && part != ".") names_something = true;
  }
  return !names_something;
}

// Appends `pattern`, and takes as many of `holes` as it has. Returns whether it had any.
bool append_filled(std::string& out, std::string_view pattern, const UrlHole*& holes) {
  const UrlHole* const first = holes;
  for (std::size_t at = 0; (at = pattern.find('{')) != std::string_view::npos;) {
    out += pattern.substr(0, at);
    append_percent_encoded(out, (holes++)->text());
    pattern.remove_prefix(at + 2);
  }
  out += pattern;
  return holes != first;
}

}  // namespace

absl::StatusOr<std::string> fill_holes(std::string_view pattern,
                                       std::initializer_list<UrlHole> holes) {
  std::string target;
  const UrlHole* next = holes.begin();
  std::string_view path = pattern.substr(0, pattern.find('?'));
  const std::string_view query = pattern.substr(path.size());
  while (!path.empty()) {
    const std::string_view segment = path.substr(0, path.find('/', 1));  // With its slash.
    path.remove_prefix(segment.size());
    const std::size_t start = target.size() + 1;
    if (append_filled(target, segment, next) &&
        moves_the_path(std::string_view(target).substr(start))) {
      return absl::InvalidArgumentError(
          absl::StrCat("the value of hole ", next - holes.begin(),
                       " would change the rest of the path: it is empty or \".\", or has \"..\""));
    }
  }
  append_filled(target, query, next);
  return target;
}

}  // namespace fanout::internal
