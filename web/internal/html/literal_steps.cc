#include "fanout/web/internal/html/literal_steps.h"

#include <array>
#include <charconv>

#include "fanout/web/internal/html/hole_writer.h"

namespace fanout::web::internal {
namespace {

// Gives the text of a value, which is valid until it is called again.
class Formatter {
 public:
  std::string_view operator()(std::string_view text) { return text; }
  std::string_view operator()(bool flag) { return flag ? "true" : "false"; }

  template <typename Number>
  std::string_view operator()(Number number) {
    char* const first = digits_.data();
    char* const last = first + digits_.size();
    if constexpr (std::is_floating_point_v<Number>) {
      // The shortest form of 100000.0 is 1e+05, which nobody wants on a page.
      const auto fixed = std::to_chars(first, last, number, std::chars_format::fixed);
      if (fixed.ec == std::errc()) return {first, fixed.ptr};
    }
    return {first, std::to_chars(first, last, number).ptr};
  }

 private:
  std::array<char, 32> digits_{};
};

}  // namespace

void render(std::string& out, std::string_view literal, const Step* steps,
            std::span<const HoleValue> values) {
  Formatter formatter;
  HoleWriter writer;
  for (const HoleValue& value : values) {
    const Step& step = *steps++;
    if (step.hole.escape == Escape::kFlag) {
      out.append(literal.data() + step.begin,
                 step.size + (std::get<bool>(value) ? step.flag_size : 0));
    } else {
      out.append(literal.data() + step.begin, step.size);
      writer.write(out, step.hole, std::visit(formatter, value));
    }
  }
  out.append(literal.data() + steps->begin, steps->size);
  writer.finish(out);
}

}  // namespace fanout::web::internal
