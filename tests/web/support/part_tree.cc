#include "tests/web/support/part_tree.h"

#include <absl/strings/str_cat.h>

#include <chrono>
#include <random>
#include <stdexcept>
#include <utility>

#include "fanout/loop/loop.h"
#include "fanout/proxy/task_group.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using Kind = PageStep::Kind;
using Steps = std::vector<PageStep>;

class PartGenerator {
 public:
  explicit PartGenerator(unsigned seed) : random_(seed) {}

  // `in_table` asks for rows, whose <tbody> the browser has to imply.
  Steps steps(int depth, bool in_table, bool can_fail) {
    Steps all;
    for (int count = 1 + below(3); count > 0; --count) {
      if (below(2) == 0) all.push_back({.kind = Kind::kWait, .milliseconds = 2 * below(8)});
      if (below(2) == 0) all.push_back(text(in_table));
      if (depth > 0) add_part(all, depth, in_table, can_fail);
    }
    if (below(can_fail ? 6 : 100) == 0) {
      all.push_back({.kind = Kind::kFailure, .milliseconds = 2 * below(15)});
    }
    return all;
  }

 private:
  int below(unsigned limit) { return static_cast<int>(random_() % limit); }

  PageStep text(bool in_table) {
    const int number = below(1000);
    return {.html = in_table ? absl::StrCat("<tr><td>", number, "</td></tr>")
                             : absl::StrCat("<p>", number, "</p>")};
  }

  void add_part(Steps& all, int depth, bool in_table, bool can_fail) {
    const bool opens_table = !in_table && below(6) == 0;
    in_table |= opens_table;
    PageStep part{.kind = below(2) == 0 ? Kind::kSection : Kind::kDefer};
    part.is_left_running = below(2) == 0;
    if (part.kind == Kind::kDefer && below(3) > 0) {
      part.options.placeholder = in_table ? web::Markup("<tr><td>wait</td></tr>") : "<p>wait</p>";
    }
    if (below(2) == 0) {
      part.options.fallback = in_table ? web::Markup("<tr><td>sorry</td></tr>") : "<p>sorry</p>";
      can_fail = true;
    }
    if (can_fail && below(4) == 0) part.options.timeout = 1ms + 2ms * below(20);
    part.steps = steps(depth - 1, in_table, can_fail);

    // Unlike a deferred part, a section need not be whole elements.
    const bool leaves_open = !in_table && part.kind == Kind::kSection && below(5) == 0;
    if (leaves_open) {
      part.steps.insert(part.steps.begin(), {.html = "<div>"});
      if (part.options.fallback.text()) part.options.fallback = "<div><p>sorry</p>";
    }
    if (opens_table) all.push_back({.html = "<table>"});
    all.push_back(std::move(part));
    if (opens_table) all.push_back({.html = "</table>"});
    if (leaves_open) all.push_back({.html = "</div>"});
  }

  std::mt19937 random_;
};

void write_steps(web::Page& page, const Steps& steps, TaskGroup& of_handler) {
  TaskGroup own;
  for (const PageStep& step : steps) {
    const auto inner = [&](web::Page& part) { write_steps(part, step.steps, of_handler); };
    TaskGroup& group = step.is_left_running ? of_handler : own;
    if (step.kind == Kind::kText) page.unsafe_raw(step.html);
    if (step.kind == Kind::kWait || step.kind == Kind::kFailure) sleep(1ms * step.milliseconds);
    if (step.kind == Kind::kFailure) throw std::runtime_error("planned");
    if (step.kind == Kind::kSection) group.add(page.section(step.options, inner));
    if (step.kind == Kind::kDefer) group.add(page.defer(step.options, inner));
  }
}

std::string part_as_template(const PageStep& part) {
  const char* const tag = part.kind == Kind::kDefer ? "defer" : "section";
  std::string text = absl::StrCat("{% ", tag);
  if (part.options.timeout) absl::StrAppend(&text, " timeout=", *part.options.timeout / 1ms);
  text.append(" %}").append(as_template(part.steps));
  if (const auto html = part.options.placeholder.text()) text.append("{% placeholder %}") += *html;
  if (const auto html = part.options.fallback.text()) text.append("{% fallback %}") += *html;
  return absl::StrCat(text, "{% end", tag, " %}");
}

}  // namespace

Steps random_parts(unsigned seed) {
  return PartGenerator(seed).steps(/*depth=*/3, /*in_table=*/false, /*can_fail=*/false);
}

void write_parts(web::Page& page, const Steps& steps) {
  TaskGroup of_handler;
  write_steps(page, steps, of_handler);
}

std::string as_template(const Steps& steps) {
  std::string text;
  for (const PageStep& step : steps) {
    if (step.kind == Kind::kText) text += step.html;
    if (step.kind == Kind::kWait) absl::StrAppend(&text, "{{ wait(", step.milliseconds, ") }}");
    if (step.kind == Kind::kFailure) absl::StrAppend(&text, "{{ fail(", step.milliseconds, ") }}");
    if (step.kind == Kind::kSection || step.kind == Kind::kDefer) text += part_as_template(step);
  }
  return text;
}

}  // namespace fanout::test
