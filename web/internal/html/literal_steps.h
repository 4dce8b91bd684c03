#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/html/hole.h"
#include "fanout/web/internal/html/html_context.h"
#include "fanout/web/internal/html/refusal.h"

// A literal of page.html as steps, which the compiler finds and render() follows.
namespace fanout::web::internal {

// A stretch of a literal to copy, and the hole after it. The last step of a literal has no hole.
struct Step {
  std::uint32_t begin = 0;
  std::uint32_t size = 0;
  HtmlHole hole{};
  std::uint32_t flag_size = 0;  // For name?={}, that of the name, which follows the stretch.
};

// Finds the {} of a literal, and fills in `steps`, which has one more entry than `types`.
constexpr HtmlRefusal parse_literal(std::string_view text, std::span<const HoleType> types,
                                    std::span<Step> steps) {
  HtmlContext context;
  std::size_t holes = 0;
  std::size_t begin = 0;
  const auto step_to = [&](std::size_t end) {
    return Step{static_cast<std::uint32_t>(begin), static_cast<std::uint32_t>(end - begin)};
  };
  // Through a pointer, since the compiler has only so many steps to spend on one literal.
  const char* const chars = text.data();
  const std::size_t size = text.size();
  for (std::size_t at = 0; at < size; ++at) {
    if (chars[at] != '{' || at + 1 == size || chars[at + 1] != '}' || context.is_in_code()) {
      context.read(chars[at]);
      continue;
    }
    if (context.refusal() != HtmlRefusal::kNone) break;
    if (holes == types.size()) return HtmlRefusal::kTooFewArguments;
    const HtmlHole hole = context.hole(types[holes], at + 2 < size ? chars[at + 2] : '\0');
    Step& step = steps[holes++] = step_to(at);
    if (hole.escape == Escape::kFlag) {
      const std::size_t name_end = text.rfind('?', at);
      const std::size_t name_begin = text.find_last_of(" \t\n\r\f/\"'", name_end) + 1;
      step = step_to(name_begin);
      step.flag_size = static_cast<std::uint32_t>(name_end - name_begin);
    }
    step.hole = hole;
    begin = ++at + 1;
  }
  if (context.refusal() != HtmlRefusal::kNone) return context.refusal();
  if (!context.is_between_tags()) return context.refusal_to_end();
  if (holes < types.size()) return HtmlRefusal::kTooManyArguments;
  steps[holes] = step_to(size);
  return HtmlRefusal::kNone;
}

// What goes into a hole.
using HoleValue = std::variant<std::string_view, std::int64_t, std::uint64_t, float, double, bool>;

// Appends `literal` with its holes filled. `steps` are parse_literal's for that literal.
void render(std::string& out, std::string_view literal, const Step* steps,
            std::span<const HoleValue> values);

}  // namespace fanout::web::internal
