// What `load` finds, and what it only reports.

#include <gmock/gmock.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "fanout/loop/log.h"
#include "tests/web/templates/fixture.h"

namespace fanout::web {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class Load : public TemplateTest {
 protected:
  ~Load() override { set_log_hook(old_hook_); }

  std::vector<std::string> log_;
  LogHook old_hook_ =
      set_log_hook([this](const Diagnostic& line) { log_.push_back(line.message); });
};

TEST_F(Load, FindsWhatIsWrongWithALiteral) {
  templates_.function("byte", [](std::uint8_t number) { return number; });
  for (const auto& [body, words] : std::vector<std::pair<std::string, std::string>>{
           {"{{ '%s %s' | format(n) }}", "needs more arguments"},
           {"{{ '%s' | format(n, n) }}", "too many arguments"},
           {"{{ '%s-%s' | format(b=1, a=n) }}", "write %(name)s"},
           {"{{ '%(a)s' | format(b=n) }}", "no argument \"a\""},
           {"{{ '%(a)s' | format(n, a=n) }}", "to all of format's arguments, or to none"},
           {"{{ '%d%' | format(n) }}", "%% for a percent sign"},
           {"{{ '%d' | format(s) }}", "needs a number, not string"},
           {"{{ '%x' | format(n / 2) }}", "needs an int, not float"},
           {"{{ '%99999d' | format(n) }}", "at most 10,000"},
           {"{{ n // (1 - 1) }}", "division by zero"},
           {"{{ n is divisibleby 0 }}", "division by zero"},
           {"{{ n | round(1, 'up') }}", "common, ceil or floor"},
           {"{{ s | truncate(2) }}", "less than that of its end"},
           {"{{ s | truncate(n, leeway=-1) }}", "less than zero"},
           {"{{ [s] | map('truncate', -1) | join }}", "less than that of its end"},
           {"{{ [n] | batch(0) | length }}", "at least one element"},
           {"{{ range(1, n, 0) | length }}", "cannot be zero"},
           {"{{ range(200000) | length }}", "at most 100,000"},
           {"{{ range(stop=n) | length }}", "no argument \"stop\""},
           {"{{ [1][1] + n }}", "undefined"},
           {"{{ byte(256) }}", "out of the range"},
           {"{% section timeout=0 %}{% endsection %}", "must be over 0"},
           {"{% set true = 1 %}", "expected a name"},
       }) {
    EXPECT_THAT(mistake("{% params n: int, s: string %}" + body), HasSubstr(words)) << body;
  }
}

TEST_F(Load, AMacroMayGuardAgainstItsArgument) {
  EXPECT_EQ(render("{% params %}{% macro m(n) %}{{ 6 // n if n else '-' }}{% endmacro %}"
                   "{{ m(0) }}{{ m(2) }}"),
            "-3");
}

TEST_F(Load, AFileThatNothingUsesIsReportedAndStopsNothing) {
  save("a.svg", "<svg><style>@media print{#a{fill:red}}</style></svg>");
  save("b.svg", std::string(std::size_t{5} << 20, ' '));
  save("c.html", "caf\xE9");
  EXPECT_EQ(render("{% params %}fine"), "fine");
  EXPECT_THAT(log_, ElementsAre(AllOf(HasSubstr("no page uses a.svg"), HasSubstr("has no #}")),
                                AllOf(HasSubstr("no page uses b.svg"), HasSubstr("4 MiB")),
                                AllOf(HasSubstr("no page uses c.html"), HasSubstr("UTF-8"))));

  save("part.html", "{% include './a.svg' %}");
  EXPECT_THAT(mistake("{% params %}{% include 'part.html' %}"), HasSubstr("a.svg:1:25:"));
}

TEST_F(Load, ReportsAPageThatForgetsItsParams) {
  save("layout.html", "{% block main %}{% endblock %}");
  save("about.html", "{% extends 'layout.html' %}{% block main %}us{% endblock %}");
  load("{% params %}{% extends 'layout.html' %}");
  EXPECT_THAT(log_, ElementsAre("no page uses about.html: if it is a page, begin it with "
                                "{% params %}"));
}

TEST_F(Load, AFileThatOnlyAnUncalledMacroIncludesIsUsed) {
  save("icon.svg", "<svg/>");
  load("{% params %}{% macro m() %}{% include 'icon.svg' %}{% endmacro %}");
  EXPECT_THAT(log_, IsEmpty());
}

TEST_F(Load, APageThatCannotBeParsedStopsIt) {
  save("other.html", "{# a page #}{%- params %}{{");
  EXPECT_THAT(mistake("{% params %}"), HasSubstr("other.html:1:"));
}

TEST_F(Load, ReloadingReportsAnUnusedFileOnce) {
  save("unused.html", "");
  save("page.html", "{% params %}one");
  templates_.load(folder_, {.reload = true});
  save("page.html", "{% params %}two");
  EXPECT_EQ(serve([&](Page& page) { templates_.render(page, "page.html"); }).body(), "two");
  EXPECT_THAT(log_, ElementsAre(HasSubstr("unused.html")));
}

TEST_F(Load, OnlyReloadingLogsAUrlThatIsMadeInvalid) {
  save("page.html", "{% params to: string %}<a href='/'></a><a href='{{ to }}'></a>");
  for (const bool reload : {false, true}) {
    templates_.load(folder_, {.reload = reload});
    serve(
        [&](Page& page) { templates_.render(page, "page.html", {{"to", "javascript:x?secret"}}); });
    EXPECT_EQ(log_.size(), reload ? 1 : 0);
  }
  EXPECT_THAT(log_, ElementsAre(HasSubstr("\"javascript:x\" became about:invalid")));
}

}  // namespace
}  // namespace fanout::web
