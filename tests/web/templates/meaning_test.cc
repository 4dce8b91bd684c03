// Fixed cases of what a template shows. But for the wrappers and paths, each result is Jinja 3.1's.

#include <gmock/gmock.h>
#include <google/protobuf/wrappers.pb.h>

#include <string>
#include <utility>
#include <vector>

#include "fanout/proxy/promise.h"
#include "store.pb.h"
#include "tests/web/templates/fixture.h"

namespace fanout::web {
namespace {

class Meaning : public TemplateTest {
 protected:
  Meaning() {
    offer_.mutable_on_sale()->set_value(false);
    offer_.mutable_left()->set_value(0);
    offer_.mutable_note()->set_value("<new>");
    for (const int size : {3, 0, 2}) offer_.add_sizes()->set_value(size);
    (*offer_.mutable_flags())["gift"].set_value(false);
  }

  void expect_pages(const std::vector<std::pair<std::string, std::string>>& cases) {
    for (const auto& [body, html] : cases) {
      EXPECT_EQ(render("{% params o: store.Offer, q: string %}" + body, {{"o", offer_}, {"q", ""}}),
                html)
          << body;
    }
  }

  store::Offer offer_;
};

TEST_F(Meaning, AWrapperIsItsValue) {
  expect_pages({
      {"{% if o.on_sale %}sale{% else %}none{% endif %}", "none"},
      {"{{ o.on_sale }} {{ o.left + 1 }} {{ o.note | upper }} {{ o.left or 'out' }}",
       "False 1 &lt;NEW&gt; out"},
      {"{{ o.sizes | sum }} {{ o.sizes | sort | join }} {{ 0 in o.sizes }} {{ o.sizes | max }}",
       "5 023 True 3"},
      {"{{ o.sizes | select | join }}{% for size in o.sizes if not size %}!{% endfor %}", "32!"},
      {"{{ not o.flags.gift }} {{ [o] | selectattr('on_sale') | list | length }}", "True 0"},
      {"{% if (o.sizes + [o])[1] %}true{% endif %}", ""},
      {"{% set n = o.left %}{% if not n %}{% set n = 7 %}{% endif %}{{ n }}", "7"},
      {"{% set n = o.sizes[0] %}{% if not n %}{% set n = 7 %}{% endif %}{{ n }}", "3"},
  });
}

TEST_F(Meaning, AWrapperStillTellsWhetherItIsSet) {
  expect_pages({
      {"{{ o.on_sale is defined }} {{ o.rating is defined }} {{ o.flags.x is defined }}",
       "True False False"},
      {"{{ o.left | default('-') }} {{ o.rating | default('-') }} {{ o.rating }}", "0 - 0.0"},
      {"{% macro m(x) %}{{ x | d('-') }}{% endmacro %}{{ m(o.left) }}{{ m(o.rating) }}", "0-"},
      {"{{ o.on_sale.value }} {{ o.sizes[0].value }}", "False 3"},
      {"<script type=application/json>[{{ o.left }}, {{ o.rating }}]</script>",
       "<script type=application/json>[0, null]</script>"},
  });
}

TEST_F(Meaning, AWrapperGoesToAndComesFromFunctions) {
  using google::protobuf::BoolValue;
  templates_.function("whole", [](const BoolValue& flag) { return settled(flag); });
  templates_.function("plain", [](bool flag) { return flag; });
  expect_pages({{"{{ 'yes' if whole(o.on_sale) else 'no' }} {{ plain(o.on_sale) }}", "no False"}});
}

TEST_F(Meaning, APathKeepsItsSlashesAndStaysBelowWhatPrecedesIt) {
  expect_pages({
      {"<a href='/files/{{ 'a b/c?.txt' | path }}'>", "<a href='/files/a%20b/c%3F.txt'>"},
      {"{% set name = ('a/b' ~ q) | path %}<a href='/files/{{ name }}'>{{ name }}",
       "<a href='/files/a/b'>a/b"},
      {"<a href='/files/{{ 'a/../../b' | path }}'>", "<a href='about:invalid'>"},
      {"<a href='/{{ '/host' | path }}'>", "<a href='about:invalid'>"},
      {"<a href='/files/{{ (q or 'a/b') | path }}'>", "<a href='/files/a/b'>"},
      {"<a href='/files/{{ 'a/b' | path if not q }}'>", "<a href='/files/a/b'>"},
  });
}

TEST_F(Meaning, AChoiceBetweenAPathAndOtherTextIsAMistake) {
  for (const std::string choice :
       {"q | path or 'a/b'", "q | path | default('x')", "q | path if q else 1"}) {
    EXPECT_THAT(mistake("{% params q: string %}<img src='/files/{{ " + choice + " }}'>"),
                ::testing::HasSubstr("only one side of a choice has | path"));
  }
}

TEST_F(Meaning, CaseSpacesAndDigitsAreUnicodes) {
  expect_pages({
      {"{{ 'ΟΔΟΣ' | lower }} {{ 'ﬁn' | upper }} {{ 'ǆß' | capitalize }}", "οδος FIN ǅß"},
      {"{{ 'a\u00a0b' | title }}", "A\u00a0B"},
      {"{{ '1_000' | int }} {{ '１２' | int }} {{ '0x1A' | int }} {{ '٣.٥' | float }}",
       "1000 12 0 3.5"},
      {"a\u00a0{{-\u00a01 -}}\u3000b", "a1b"},
  });
}

TEST_F(Meaning, TextThatIsNotUtf8HasItsBadBytesReplaced) {
  EXPECT_EQ(render("{% params s: string %}{{ s | upper }} {{ s[0] }} {{ s[-1] }} {{ s | trim }}",
                   {{"s", "\x80z\xE9"}}),
            "\uFFFDZ\uFFFD \uFFFD \uFFFD \uFFFDz\uFFFD");
}

TEST_F(Meaning, FiltersAndOperatorsArePythons) {
  expect_pages({
      {"[{{ missing | default(boolean=true) }}] {{ (true or 0) == 1 }}", "[] True"},
      {"{{ 1250 | round(-2) }} {{ 1351.0 | round(-2) }} {{ 50.5 | round(-2) }}",
       "1200 1400.0 100.0"},
      {"{{ 'ab' | replace(q, 'x') }}", "xaxbx"},
      {"{{ '%+x %i %#06x' | format(5, 2.9, -255) }} {{ '%(b)s%(a)03d' | format(a=1, b='#') }}",
       "+5 2 -0x0ff #001"},
      {"{{ 9007199254740993 == 9007199254740992.0 }} {{ 9007199254740993 / 3 }}",
       "False 3002399751580331.0"},
  });
}

TEST_F(Meaning, AChildsMacroSeesTheChildsVariables) {
  save("layout.html", "{% set a = 'layout' %}{% set q = 'layout' %}{% block b %}{% endblock %}");
  expect_pages(
      {{"{% extends 'layout.html' %}{% set a = 'child' ~ q %}"
        "{% macro m() %}{{ a }}[{{ q }}]{% endmacro %}"
        "{% block b %}{{ m() }} {{ a }}{% endblock %}",
        "child[] layout"}});
}

TEST_F(Meaning, AnImportSeesTheVariablesAsTheyWereThen) {
  save("forms.html", "{% macro m() %}{{ a }}{% endmacro %}");
  expect_pages(
      {{"{% set a = 1 %}{% import 'forms.html' as f with context %}"
        "{% set a = 2 %}{{ f.m() }}{{ a }}",
        "12"}});
}

TEST_F(Meaning, ADefaultSeesTheMacrosOwnArguments) {
  expect_pages(
      {{"{% set name = 'outer' %}{% macro m(name=name) %}[{{ name }}]{% endmacro %}"
        "{{ m() }}{{ m('given') }}",
        "[][given]"}});
}

TEST_F(Meaning, ALongChainOfListsFitsTheStack) {
  std::string page = "{% set all = [q] %}";
  for (int i = 0; i < 1500; ++i) page += "{% set all = (all + [1])[1:] | reverse %}";
  expect_pages({{page + "{{ all | join }}", "1"}});
}

}  // namespace
}  // namespace fanout::web
