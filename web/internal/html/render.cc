#include "fanout/web/internal/html/render.h"
#include "fanout/base/ascii.h"

#include <array>
#include <charconv>

#include "fanout/web/internal/html/escape.h"
#include "fanout/web/url.h"

namespace fanout::web::internal {
namespace {

// A link that goes nowhere, in place of one with a scheme that is not allowed.
constexpr std::string_view kRefusedUrl = "about:invalid";

// Spells a value. What it returns is valid until it is called again.
class Speller {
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

void append_url_start(std::string& out, std::string_view text) {
  std::string url;
  append_url(url, ascii::trim(text));
  append_html(out, url);
}

}  // namespace

void render(std::string& out, std::string_view literal, const Step* steps,
            std::span<const Value> values) {
  Speller speller;
  auto value = values.begin();
  std::size_t url_begin = 0;
  for (const Step* step = steps;; ++step) {
    out.append(literal.data() + step->begin, step->size);
    switch (step->action) {
      case Action::kText:
        append_html(out, std::visit(speller, *value++));
        break;
      case Action::kUrl:
        append_url_start(out, std::visit(speller, *value++));
        break;
      case Action::kUrlPart:
        append_url_part(out, std::visit(speller, *value++));
        break;
      case Action::kFlag:
        if (!std::get<bool>(*value++)) out.resize(out.size() - step->size);
        break;
      case Action::kOpenUrl:
        url_begin = out.size();
        break;
      case Action::kCloseUrl:
        if (!Scheme(std::string_view(out).substr(url_begin)).is_safe()) {
          out.replace(url_begin, std::string::npos, kRefusedUrl);
        }
        break;
      case Action::kNothing:
        break;
      case Action::kEnd:
        return;
    }
  }
}

}  // namespace fanout::web::internal
