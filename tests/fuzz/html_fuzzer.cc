// A literal is refused, or else no value can move it out of the place that the parser found. The
// input is the literal, then each value, with a byte of 1 before each.

#include <absl/strings/str_split.h>

#include <algorithm>
#include <string>
#include <vector>

#include "fanout/web/internal/html/literal_steps.h"
#include "tests/fuzz/property.h"

namespace fanout::test {

using namespace web::internal;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::vector<std::string> pieces = absl::StrSplit(std::string(data, data + size), '\1');
  const std::string& literal = pieces[0];
  std::vector<HoleType> types;
  std::vector<HoleValue> values;
  for (const std::string& piece : std::span(pieces).subspan(1)) {
    if (piece == "true" || piece == "false") {
      types.push_back(HoleType::kBool);
      values.emplace_back(piece == "true");
    } else {
      types.push_back(piece.starts_with('U') ? HoleType::kTrustedUrl : HoleType::kText);
      values.emplace_back(std::string_view(piece));
    }
  }
  std::vector<Step> steps(values.size() + 1);
  if (parse_literal(literal, types, steps) != HtmlRefusal::kNone) return 0;
  std::string html;
  render(html, literal, steps.data(), values);

  // Fewer, if a URL that was replaced or a flag that was left out had one.
  require(std::ranges::count(html, '<') <= std::ranges::count(literal, '<'));
  HtmlContext context;
  for (const char c : html) context.read(c);
  require(context.is_between_tags());
  return 0;
}

}  // namespace fanout::test
