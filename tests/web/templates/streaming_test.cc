// When a template's bytes leave and its calls are made, in virtual time.

#include <gmock/gmock.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "fanout/client/loader.h"
#include "fanout/loop/local.h"
#include "fanout/loop/log.h"
#include "fanout/loop/loop.h"
#include "fanout/proxy/promise.h"
#include "fanout/proxy/trace_scope.h"
#include "tests/web/templates/fixture.h"

namespace fanout::web {
namespace {

using namespace std::chrono_literals;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pair;

// A reply that takes `milliseconds`, and fails if `value` is negative. Dropping it cancels it.
Proxy<int> reply(int milliseconds, int value) {
  auto never = std::make_shared<Promise<int>>();
  return never->proxy().timeout(milliseconds * 1ms).or_else([never, value](const absl::Status&) {
    if (value < 0) throw Error(absl::UnavailableError("down"), "store.Stock/Get");
    return value;
  });
}

class Streaming : public TemplateTest {
 protected:
  Streaming() {
    templates_.function("get", [this](int milliseconds, int value) {
      ++calls_;
      return reply(milliseconds, value);
    });
  }
  ~Streaming() override { set_log_hook(old_hook_); }

  testing::Fetched fetch(const std::string& body) {
    load("{% params %}" + body);
    calls_ = 0;
    return serve([&](Page& page) { templates_.render(page, "page.html"); });
  }

  // What had been sent at each time, in milliseconds.
  static std::map<long, std::string> timeline(const testing::Fetched& fetched) {
    std::map<long, std::string> sent;
    for (const testing::Chunk& chunk : fetched.chunks) {
      if (!chunk.bytes.empty()) sent[chunk.time / 1ms] += chunk.bytes;
    }
    return sent;
  }

  int calls_ = 0;
  std::vector<std::string> log_;
  LogHook old_hook_ = set_log_hook([this](const Diagnostic& said) {
    // Stalls are measured in real time, and so depend on the machine.
    if (said.kind != Diagnostic::Kind::kStalledLoop) log_.push_back(said.message);
  });
};

TEST_F(Streaming, WhatPrecedesAPendingValueIsSentBeforeItSettles) {
  load("{% params a: int, b: int %}<h1>top</h1>{{ a }}<hr><a href='/{{ b }}'>end");
  const auto fetched = serve([&](Page& page) {
    templates_.render(page, "page.html", {{"a", reply(10, 1)}, {"b", reply(30, 2)}});
  });
  EXPECT_THAT(timeline(fetched), ElementsAre(Pair(0, "<h1>top</h1>"), Pair(10, "1<hr>"),
                                             Pair(30, "<a href='/2'>end")));
}

TEST_F(Streaming, FiftyCallsInALoopTakeOneRoundTrip) {
  std::string expected;
  for (int i = 0; i < 50; ++i) expected += "<i>" + std::to_string(i);
  const auto fetched = fetch("{% for i in range(50) %}<i>{{ get(10, i) }}{% endfor %}");
  EXPECT_EQ(fetched.body(), expected);
  EXPECT_EQ(fetched.chunks.back().time, 10ms);
  EXPECT_EQ(calls_, 50);
}

Local<Loader<int, int>*> prices;

TEST_F(Streaming, FiftyCallsInALoopAreOneBatchWithALoader) {
  templates_.function("price", [](int id) { return prices.get()->load(id); });
  load("{% params %}{% for i in range(50) %}<a title='{{ price(i) }}'>{% endfor %}");
  std::vector<std::size_t> batches;
  const auto fetched = serve([&](Page& page) {
    Loader<int, int> loader([&](const std::vector<int>& ids) {
      batches.push_back(ids.size());
      sleep(10ms);
      Loader<int, int>::Results results;
      for (const int id : ids) results.emplace(id, id * 2);
      return results;
    });
    prices.set(&loader);
    templates_.render(page, "page.html");
  });
  EXPECT_THAT(batches, ElementsAre(50));
  EXPECT_TRUE(fetched.body().ends_with("<a title='96'><a title='98'>"));
}

TEST_F(Streaming, NoCallWaitsForAnUnrelatedOneOrIsMadeTwice) {
  struct Case {
    std::string body;
    std::string html;
    int calls;
    Duration time;
  };
  for (const Case& each : std::vector<Case>{
           {"{{ get(10, 1) + get(10, 2) }}", "3", 2, 10ms},
           {"{{ get(10, get(30, 1)) + get(30, get(10, 2)) }}", "3", 4, 40ms},
           {"<a href='/{{ get(10, 1) }}/{{ get(10, 2) }}' id='{{ get(10, 3) }}'>",
            "<a href='/1/2' id='3'>", 3, 10ms},
           {"<a id='{% for i in [1, 2] %}{{ get(10, i) }}{% endfor %}'>", "<a id='12'>", 2, 10ms},
           {"{% if get(10, 1) %}{{ get(10, 2) }}{% endif %}{{ get(20, 3) }}", "23", 3, 20ms},
           {"{% set a = get(10, 1) + 1 %}{{ get(10, 3) }}{{ a }}{{ a }}", "322", 2, 10ms},
           {"{% set n = 1 %}{% if get(10, 1) %}{% set n = n + 1 %}{% endif %}{{ n }}{{ get(10, 3) "
            "}}",
            "23", 2, 10ms},
           {"{% set n = 1 %}<a {% set n = n + 1 %}id='{{ get(10, n) }}'>{{ n }}{{ get(10, 3) }}",
            "<a id='2'>23", 2, 10ms},
           {"{% macro m(a) %}{{ get(10, 1) }}{{ a }}{% endmacro %}{{ m(get(10, 1) * 2) }}", "12", 2,
            10ms},
           {"{% for i in range(6) if get(10, i) is odd %}{{ i }}/{{ loop.length }} {% endfor %}",
            "1/3 3/3 5/3 ", 6, 10ms},
           {"{{ [10, 20, 10] | map('get', 2) | sum }}", "6", 3, 20ms},
           {"{{ get(10, 0) and get(10, 1) }}", "0", 1, 10ms},
       }) {
    const auto fetched = fetch(each.body);
    EXPECT_EQ(fetched.body(), each.html) << each.body;
    EXPECT_EQ(calls_, each.calls) << each.body;
    EXPECT_EQ(fetched.chunks.back().time, each.time) << each.body;
  }
  EXPECT_THAT(timeline(fetch("{% set a = get(10, 1) + 1 %}top{{ a }}")),
              ElementsAre(Pair(0, "top"), Pair(10, "2")));
  EXPECT_THAT(log_, ElementsAre());
}

TEST_F(Streaming, OutputIsInDocumentOrderWhateverOrderRepliesComeIn) {
  std::mt19937 random(7);
  int longest = 1;
  templates_.function(
      "late", [&](int value) { return reply(1 + static_cast<int>(random() % longest), value); });
  const std::string body =
      "{% for i in range(late(20)) %}<ul id='{{ late(i) }}'>{% for j in range(late(i)) %}"
      "{% if late(j) is odd %}<li>{{ late(i * j) }}{% else %}{% section %}{{ late(j) }}{% "
      "endsection %}"
      "{% endif %}{% endfor %}</ul>{% endfor %}";
  std::string expected;
  for (int i = 0; i < 20; ++i) {
    expected += "<ul id='" + std::to_string(i) + "'>";
    for (int j = 0; j < i; ++j)
      expected += j % 2 == 1 ? "<li>" + std::to_string(i * j) : std::to_string(j);
    expected += "</ul>";
  }
  for (; longest < 1000; longest *= 4) EXPECT_EQ(fetch(body).body(), expected);
}

// Keeps nothing of what it is sent.
class CountingSink : public Sink {
 public:
  void start(int /*status*/, const Headers& /*headers*/,
             std::optional<std::size_t> /*size*/) override {}
  void write(std::string_view bytes, bool /*last*/) override { sent += bytes.size(); }
  void drain() override { ++drains; }
  void abort() override { ADD_FAILURE(); }

  std::size_t sent = 0;
  int drains = 0;
};

TEST_F(Streaming, AHundredThousandRowsStayWithinBoundedMemory) {
  constexpr int kRows = 100'000;
  constexpr std::size_t kRowBytes = 500;
  CountingSink sink;
  const auto alive = std::make_shared<int>();
  long most_replies = 0;
  std::size_t most_unsent = 0;
  // The first row is slow, so all the others queue behind it. Every tenth makes a call.
  templates_.function("row", [&](int index) {
    most_replies = std::max(most_replies, alive.use_count());
    most_unsent = std::max(most_unsent, (index * kRowBytes) - sink.sent);
    return reply(index == 0 ? 5000 : 10, 1).then([alive](int one) { return one; });
  });
  load("{% params rows: [int] %}{% for i in rows %}{{ 1 if i % 10 else row(i) }}" +
       std::string(kRowBytes - 1, '.') + "{% endfor %}");
  std::vector<int> rows(kRows);
  std::iota(rows.begin(), rows.end(), 0);
  Router router;
  router.get("/", [&](const Request&, Page& page) {
    templates_.render(page, "page.html", {{"rows", rows}});
  });
  Loop({.virtual_time = true, .stall_warning = 1h}).run([&] {
    Request request("GET", "/");
    router.serve(request, sink);
  });
  EXPECT_EQ(sink.sent, kRows * kRowBytes);
  EXPECT_LT(most_replies, 300);
  EXPECT_LT(most_unsent, 2 << 20);
}

TEST_F(Streaming, ALoopThatWaitsInEveryRoundHeedsASlowReader) {
  load("{% params rows: [int] %}{% for i in rows %}{{ i }}" + std::string(10'000, '.') +
       "{% endfor %}");
  Router router;
  router.get("/", [&](const Request&, Page& page) {
    std::vector<Proxy<int>> rows;
    for (int i = 1; i <= 100; ++i) rows.push_back(reply(i, i));
    templates_.render(page, "page.html", {{"rows", rows}});
  });
  CountingSink sink;
  Loop({.virtual_time = true, .stall_warning = 1h}).run([&] {
    Request request("GET", "/");
    router.serve(request, sink);
  });
  EXPECT_GE(sink.drains, 3);
}

TEST_F(Streaming, AFilterWorksOutItsListOnceHoweverManyRepliesItWaitsFor) {
  int lists = 0;
  templates_.function("rows", [&] {
    ++lists;
    return std::vector{1, 2, 3};
  });
  EXPECT_EQ(fetch("{% for i in rows() if get(i, i) is odd %}{{ i }}{% endfor %}").body(), "13");
  EXPECT_EQ(lists, 1);
}

TEST_F(Streaming, ALoopThatWaitsInOneTagTakesLinearTime) {
  int rounds = 0;
  templates_.function("counted", [&](int i) {
    ++rounds;
    return i;
  });
  std::string expected;
  for (int i = 0; i < 600; ++i) expected += std::to_string(i) + " ";
  load(
      "{% params rows: [int] %}{% set n = 1 %}<p title='{% set n = n + 1 %}"
      "{% for row in rows %}{{ counted(loop.index0) if row >= 0 }} {% endfor %}{{ n }}'>");
  const auto fetched = serve([&](Page& page) {
    std::vector<Proxy<int>> rows;
    for (int i = 0; i < 600; ++i) rows.push_back(reply(i + 1, i));
    templates_.render(page, "page.html", {{"rows", rows}});
  });
  EXPECT_EQ(fetched.body(), "<p title='" + expected + "2'>");
  EXPECT_LE(rounds, 2 * 600);
}

TEST_F(Streaming, NestedLoopsInOneTagMakeEachCallOnceAndTogether) {
  const auto fetched = fetch(
      "<p title='{% for i in [1, 2] %}{% for j in [1, 2, 3] %}"
      "{{ get(i * j, get(j, 10 * i + j)) }} {% endfor %}{% endfor %}'>");
  EXPECT_EQ(fetched.body(), "<p title='11 12 13 21 22 23 '>");
  EXPECT_EQ(calls_, 12);
  EXPECT_EQ(fetched.chunks.back().time, 9ms);
}

TEST_F(Streaming, AVariableThatIsNoLongerNeededHoldsUpNeitherItsPartNorThePage) {
  for (const std::string body : {
           "{% set a = get(900, 1) + 1 %}"
           "{% section timeout=5 %}{{ a }}{% fallback %}x{% endsection %}",
           "{% section %}{% set a = get(900, 1) + 1 %}{{ a if get(5, 0) else 'x' }}"
           "{% fallback %}{% endsection %}",
       }) {
    const auto fetched = fetch(body);
    EXPECT_EQ(fetched.body(), "x") << body;
    EXPECT_TRUE(fetched.complete) << body;
    EXPECT_EQ(fetched.chunks.back().time, 5ms) << body;
  }
  EXPECT_THAT(log_, ElementsAre(HasSubstr("shows its fallback")));
  EXPECT_EQ(fetch("{% section %}{% set a = get(9, 1) + 1 %}{% defer %}{{ a }}{% enddefer %}"
                  "{% endsection %}")
                .html(),
            "2");
}

TEST_F(Streaming, AVariableThatFailsWithAnOperandPendingDoesNotCutItsLoopShort) {
  load(
      "{% params rows: [int], bad: int %}"
      "{% for row in rows %}{% set a = row + bad %}{{ 'x' if a is failed }}{% endfor %}");
  const auto fetched = serve([&](Page& page) {
    const Proxy<int> bad = reply(1, -1);
    EXPECT_FALSE(bad.ok());
    std::vector<Proxy<int>> rows;
    for (int i = 0; i < 300; ++i) rows.push_back(reply(10, i));
    templates_.render(page, "page.html", {{"rows", rows}, {"bad", bad}});
  });
  EXPECT_EQ(fetched.body(), std::string(300, 'x'));
}

TEST_F(Streaming, ALongFilterMakesABoundedNumberOfCallsAtATime) {
  const auto fetched = fetch("{% for i in range(1024) if get(10, i) > 1021 %}{{ i }} {% endfor %}");
  EXPECT_EQ(fetched.body(), "1022 1023 ");
  EXPECT_EQ(calls_, 1024);
  EXPECT_EQ(fetched.chunks.back().time, 40ms);
}

TEST_F(Streaming, ADeferredPartLeavesAPlaceholderAndWhatFollowsGoesOn) {
  const auto fetched = fetch(
      "{% defer %}{{ get(10, 1) }}{% defer %}{{ get(50, 2) }}{% enddefer %}"
      "{% placeholder %}<i>{{ 'wait' | upper }}</i>{% enddefer %}<hr>");
  EXPECT_EQ(fetched.html(), "12<hr>");
  EXPECT_THAT(timeline(fetched), ElementsAre(Pair(0, HasSubstr("WAIT")), Pair(10, HasSubstr("1")),
                                             Pair(50, HasSubstr("2"))));
  EXPECT_THAT(timeline(fetched)[0], HasSubstr("<hr>"));
}

TEST_F(Streaming, AFailureOrTimeoutShowsTheFallbackAndEndsTheRestOfThePart) {
  for (const std::string tag : {"defer", "section"}) {
    const auto part = [&](const std::string& body) {
      return fetch("a{% " + tag + " timeout=500 %}x" + body + "{% fallback %}{{ 'n' }}o{% end" +
                   tag + " %}b");
    };
    for (const auto& [body, time] :
         {std::pair("{{ get(900, 1) }}{{ get(900, 1) }}", 500ms),
          std::pair("{{ get(10, -1) }}{{ get(900, 1) }}", 10ms),
          std::pair("{{ get(900, 1) }}{{ get(10, -1) }}", 10ms),
          std::pair("{% defer %}{{ get(900, 1) }}{% enddefer %}{{ get(10, -1) }}", 10ms)}) {
      const auto fetched = part(body);
      EXPECT_EQ(fetched.html(), "anob") << tag << body;
      EXPECT_EQ(fetched.chunks.back().time, time) << tag << body;
    }
  }
}

TEST_F(Streaming, IsFailedAsksWithoutThrowing) {
  EXPECT_EQ(
      fetch("{% set a = get(10, -1) + 1 %}{{ a is failed }} {{ get(10, 1) is failed }}").body(),
      "True False");
  EXPECT_EQ(fetch("{% section timeout=5 %}{{ get(10, 1) is failed }}{% endsection %}").body(),
            "True");
  EXPECT_THAT(log_, ElementsAre());
}

TEST_F(Streaming, AFailureKeepsItsStatusAndNamesTheTemplatesLine) {
  EXPECT_EQ(fetch("{{ get(10, -1) }}{{ get(900, 1) }}").status, 503);
  const auto late = fetch("top\n{{ get(10, -1) }}never{{ get(5, 1) }}");
  EXPECT_FALSE(late.complete);
  EXPECT_THAT(late.body(), ::testing::Not(HasSubstr("never")));
  EXPECT_THAT(log_, Contains(HasSubstr("page.html:2: store.Stock/Get: down [UNAVAILABLE]")));
}

TEST_F(Streaming, ATraceNamesTheLineThatWaited) {
  load("{% params %}\n\n{{ get(10, 1) }}");
  std::vector<std::string> places;
  serve([&](Page& page) {
    const TraceScope scope;
    templates_.render(page, "page.html");
    const Trace trace = scope.snapshot();
    for (const Trace::Wait& wait : trace.waits) {
      places.push_back(wait.place.file_name() + (':' + std::to_string(wait.place.line())));
    }
  });
  EXPECT_THAT(places, Contains("page.html:3"));
}

}  // namespace
}  // namespace fanout::web
