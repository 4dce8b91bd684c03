// An operation in a loop does not go through a long list in each round. These count the elements
// that are read, which unlike time is the same on any machine.

#include <gtest/gtest.h>

#include <cstddef>
#include <ranges>
#include <string>
#include <vector>

#include "fanout/proxy/promise.h"
#include "tests/web/templates/fixture.h"

namespace fanout::web {
namespace {

constexpr int kSize = 1000;

using Cost = TemplateTest;

TEST_F(Cost, ALoopReadsALongListAFewTimesInAll) {
  std::size_t reads = 0;
  const auto numbers = std::views::iota(0, kSize) | std::views::transform([&](int number) {
                         ++reads;
                         return number;
                       });
  for (const std::string condition :
       {"i in all", "-1 - i not in all", "i in all[i:]", "i not in all[:i]", "i in all + [0]",
        "all | sum > i", "all | reverse | first >= i", "all[i:] | first == i",
        "all | select('ge', 0) | map('abs') | first == 0"}) {
    reads = 0;
    EXPECT_EQ(render("{% params all: [int] %}{% for i in all %}{% if " + condition +
                         " %}x{% endif %}{% endfor %}",
                     {{"all", numbers}}),
              std::string(kSize, 'x'))
        << condition;
    EXPECT_LT(reads, 25 * kSize) << condition;
  }
}

TEST_F(Cost, TheArgumentsOfSelectAreWorkedOutOnce) {
  int calls = 0;
  templates_.function("least", [&] { return ++calls; });
  EXPECT_EQ(render("{% params %}{{ range(5) | select('gt', least()) | join }}"), "234");
  EXPECT_EQ(calls, 1);
}

TEST_F(Cost, ALongListOfProxiesCanBeSearchedInALoop) {
  std::vector<Proxy<int>> even;
  for (int i = 0; i < kSize; ++i)
    even.push_back(settled(i).then([](int half) { return 2 * half; }));
  EXPECT_EQ(render("{% params even: [int] %}{{ range(2000) | select('in', even) | list | length }}",
                   {{"even", even}}),
            "1000");
}

// To read the text from its start for each character would outlast the test's time limit.
TEST_F(Cost, ALongTextCanBeReadByIndex) {
  std::string text;
  for (int i = 0; i < 500'000; ++i) text += "éa";
  EXPECT_EQ(render("{% params text: string %}{% for i in range(0, text | length, 50) %}"
                   "{% if text[i] != 'é' or text[-1 - i] != 'a' or text[i:i + 2] != 'éa' %}{{ i }}"
                   "{% endif %}{% endfor %}",
                   {{"text", text}}),
            "");
}

}  // namespace
}  // namespace fanout::web
