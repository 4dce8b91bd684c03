#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <regex>
#include <string>
#include <utility>
#include <vector>

#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/promise.h"
#include "fanout/proxy/task_group.h"
#include "fanout/web/testing/fetch.h"
#include "tests/web/support/browser.h"
#include "tests/web/support/http.h"
#include "tests/web/support/part_tree.h"

// Pages in real browsers.
namespace fanout::web {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::Not;

enum class Engine : std::uint8_t { kChromium, kFirefox };

// In both browsers. A page's scripts tell the test what they see by posting to /tell/NAME.
class Browser : public ::testing::TestWithParam<Engine> {
 protected:
  Browser() {
    server_.post("/tell/{name}", [this](const Request& request, Page&) {
      message(request.param("name")).set_value(request.body());
    });
  }

  void open(Handler home) {
    server_.get("/", std::move(home));
    const std::string url = "http://127.0.0.1:" + std::to_string(server_.start());
    if (GetParam() == Engine::kChromium) {
      chromium_.emplace().open(url);
    } else {
      firefox_.emplace(url);
    }
  }

  std::string told(const std::string& name) {
    const Scope patience({.timeout = 120s});
    return *message(name).proxy();
  }

  Promise<std::string>& message(const std::string& name) {
    const std::lock_guard lock(mutex_);
    return messages_[name];
  }

  std::mutex mutex_;
  std::map<std::string, Promise<std::string>> messages_;
  Promise<void> backend_;
  test::HttpServer server_{{.request_timeout = 120s}};
  std::optional<test::Browser> chromium_;
  std::optional<test::Firefox> firefox_;
};

INSTANTIATE_TEST_SUITE_P(In, Browser, ::testing::Values(Engine::kChromium, Engine::kFirefox),
                         [](const auto& test) {
                           return test.param == Engine::kChromium ? "Chromium" : "Firefox";
                         });

TEST_P(Browser, PaintsTheShellWhileABackendIsHeldAndFillsItUnderANonceOnlyPolicy) {
  open([this](const Request& request, Page& page) {
    message("encoding").set_value(std::string(request.header("Accept-Encoding")));
    page.header("Content-Security-Policy", "script-src 'nonce-" + page.nonce() + "'");
    page.html(R"(<!doctype html><script nonce="{}">
      const tell = (name, body) => fetch('/tell/' + name, {method: 'POST', body});
      const violations = [];
      addEventListener('securitypolicyviolation', event => {
        violations.push(event.target.id);
        if (event.target.id == 'control') tell('violations', violations.join());
      });
      new PerformanceObserver(() => tell('painted', document.body.innerText))
          .observe({type: 'paint', buffered: true});
      addEventListener('load', () => {
        tell('loaded', document.body.innerHTML + ran);
        document.body.append(
            Object.assign(document.createElement('script'), {id: 'control', text: '1'}));
      });
    </script><body><h1>Shell</h1>)",
              page.nonce());
    auto part = page.defer({.placeholder = "<p>Loading</p>"}, [this](Page& part) {
      backend_.proxy().wait();
      part.html("<p>{}</p><script nonce=\"{}\">ran = true</script>", "é€😀<", part.nonce());
    });
    page.html("<p>Footer</p>");
  });
  EXPECT_EQ(told("painted"), "Shell\n\nLoading\n\nFooter");
  EXPECT_THAT(told("encoding"), HasSubstr("gzip"));
  backend_.set_value();
  EXPECT_EQ(told("loaded"),
            "<h1>Shell</h1><p>é€😀&lt;</p><script nonce=\"\">ran = true</script><p>Footer</p>true");
  // The one script without a nonce shows that the policy was in force.
  EXPECT_EQ(told("violations"), "control");
}

// In each, [a|b] is a deferred part with placeholder a and content b. At ~ the page waits for the
// parts so far, so that their fills are sent at that very place.
const std::vector<std::string> kDocuments = {
    "<body><p>a</p>[<p>wait</p>|<p>b</p><p>c</p>]<p>d [..|é€😀 &amp; \"\\] e</p>",
    "[<p>wait</p>|<p>implied body</p>]<p>end</p>",
    "<title>t</title>[|<p>a</p>][|<p>b</p>]<p>end</p>",
    "<title>t</title>[|<p>a</p>]~<p>end</p>",
    "<head>[|<meta name=a>]</head><body><p>end</p>",
    "<table><tbody><tr><td>a</tr>[<tr><td>wait</tr>|<tr><td>b</tr>]<tr><td>c</table>",
    "<table>[<tr><td>wait</tr>|<tr><td>a</tr><tr><td>b</tr>]<tr><td>c</table>",
    "<table>[|<tr><td>a</tr>]<tr><td>b</table>",
    "<table>\n[|<tr><td>a</tr>]\n[|<tr><td>b</tr>]\n~<tr><td>c</tr>\n</table>",
    "<table><thead><tr><th>h</thead>[|<tr><td>a</tr>]<tfoot><tr><td>f</table>",
    "<table>[<tr><td>wait</tr>|]</table>",
    "<table>[<tbody><tr><td>wait</tbody>|<tbody><tr><td>a</tbody>]<tbody><tr><td>b</table>",
    "<table><tr>[<td>wait</td>|<td>a</td><td>b</td>]~<td>[|c]</table>",
    "<select><option>a</option>[<option>wait</option>|<option>b</option>]~<option>c</select>",
    "<select>[|<optgroup label=g><option selected>a</option></optgroup>]</select>",
    "<svg>[<rect/>|<circle r=1 /><a href=/x><text>a</text></a>]~<linearGradient/></svg><p>end",
    "<svg><foreignObject>[|<p>html</p>]</foreignObject></svg>",
    "<div>[|<p>html &lt; from svg</p>]</div><svg><g>~<rect/></g></svg>",
    "<ul>[<li>wait</li>|<li>a</li>[<li>wait</li>|<li>b</li>[|<li>c</li>]]<li>d</li>]</ul>",
    "<table>[|[|<tr><td>a</tr>]<tr><td>b</tr>]</table>",
    "<body>[|<p>a</p>]</body></html>",
    "<body>[|<p>a</p><noscript><p>b</p></noscript><p>c</p>]<p>end</p>",
};

std::size_t closing_bracket(std::string_view text) {
  int depth = 0;
  return std::ranges::find_if(text,
                              [&](char c) { return (depth += (c == '[') - (c == ']')) == 0; }) -
         text.begin();
}

PartOptions with_placeholder(std::string_view text) {
  for (const Markup markup : std::initializer_list<Markup>{
           "", "..", "<p>wait</p>", "<li>wait</li>", "<td>wait</td>", "<tr><td>wait</tr>",
           "<tbody><tr><td>wait</tbody>", "<option>wait</option>", "<rect/>"}) {
    if (markup.text() == text) return {.placeholder = markup};
  }
  throw std::invalid_argument("no such placeholder");
}

void write_document(Page& page, std::string_view text) {
  TaskGroup parts;
  for (std::size_t at = 0; (at = text.find_first_of("[~")) != std::string_view::npos;) {
    page.unsafe_raw(text.substr(0, at));
    text.remove_prefix(at);
    if (text.starts_with('~')) {
      parts.wait();
      yield();
      text.remove_prefix(1);
      continue;
    }
    const std::size_t bar = text.find('|');
    const std::size_t end = closing_bracket(text);
    parts.add(page.defer(with_placeholder(text.substr(1, bar - 1)),
                         [content = text.substr(bar + 1, end - bar - 1)](Page& part) {
                           yield();
                           write_document(part, content);
                         }));
    text.remove_prefix(end + 1);
  }
  page.unsafe_raw(text);
}

void serve_document(const Request& request, Page& page) {
  if (request.param("mode") == "ordered") page.in_order();
  page.html("<!doctype html>");
  write_document(page, kDocuments.at(std::stoul(request.param("number"))));
}

// Two frames for each document.
void write_frames(Page& page, std::size_t documents) {
  for (std::size_t i = 0; i < documents; ++i) {
    for (const char* mode : {"ordered", "deferred"}) {
      const std::string number = std::to_string(i);
      page.unsafe_raw(std::string("<iframe onload='report(this)' name=") + mode + number +
                      " src=/" + mode + '/' + number + "></iframe>");
    }
  }
}

// A page of those frames, which tells the DOM of each under its name.
Handler report_doms(std::size_t documents) {
  return [documents](const Request&, Page& page) {
    page.html(R"(<!doctype html><script>
      const describe = node => node.nodeType == 1
          ? `<${node.namespaceURI.split('/').pop()}:${node.localName}` +
            `${[...node.attributes].map(a => ` ${a.name}=${a.value}`).join('')}>` +
            `${[...node.childNodes].map(describe).join('')}</>`
          : node.nodeType == 8 ? `(comment ${node.data})` : node.data ?? '';
      const report = frame => fetch('/tell/' + frame.name,
          {method: 'POST', body: [...frame.contentDocument.childNodes].map(describe).join('')});
    </script><body>)");
    write_frames(page, documents);
  };
}

TEST_P(Browser, EndsWithTheSameDomAsTheInOrderPage) {
  server_.get("/{mode}/{number}", serve_document);
  open(report_doms(kDocuments.size()));
  for (std::size_t i = 0; i < kDocuments.size(); ++i) {
    SCOPED_TRACE(kDocuments[i]);
    const std::string number = std::to_string(i);
    EXPECT_THAT(test::http_get(server_.port(), "/deferred/" + number).body, HasSubstr("<script>"));
    EXPECT_THAT(told("ordered" + number), AllOf(HasSubstr(":body"), Not(HasSubstr("wait"))));
    EXPECT_EQ(told("deferred" + number), told("ordered" + number));
  }
}

// Pages with scripts, by their mode. They are written in virtual time, so that a timeout ends the
// same part in both, and the browser gets their bytes.
std::vector<std::map<std::string, std::string>> record_random_pages(std::size_t count) {
  const test::LogLines quiet;
  std::vector<std::map<std::string, std::string>> pages;
  for (unsigned seed = 1; pages.size() < count; ++seed) {
    Router router;
    router.get("/{mode}", [&](const Request& request, Page& page) {
      if (request.param("mode") == "ordered") page.in_order();
      page.html("<!doctype html>");
      test::write_parts(page, test::random_parts(seed));
    });
    const testing::Fetched deferred = testing::fetch(router, "/deferred");
    if (!deferred.complete || deferred.body().find("<script>") == std::string::npos) continue;
    pages.push_back(
        {{"deferred", deferred.body()}, {"ordered", testing::fetch(router, "/ordered").body()}});
  }
  return pages;
}

TEST_P(Browser, RandomNestingsEndWithTheDomOfThePageInOrderThoughCommentsAreStripped) {
  const auto pages = record_random_pages(15);
  server_.get("/{mode}/{number}", [pages](const Request& request, Page& page) {
    const std::string& html =
        pages.at(std::stoul(request.param("number"))).at(request.param("mode"));
    page.unsafe_raw(std::regex_replace(html, std::regex("<!--.*?-->"), ""));
  });
  open(report_doms(pages.size()));
  for (std::size_t i = 0; i < pages.size(); ++i) {
    const std::string number = std::to_string(i);
    EXPECT_EQ(told("deferred" + number), told("ordered" + number)) << pages[i].at("deferred");
  }
}

// Each line is a piece of the gzip stream, and is sent only once the browser has shown the last.
TEST_P(Browser, DecodesEachFlushByItself) {
  open([this](const Request&, Page& page) {
    page.html(R"(<!doctype html><meta charset=utf-8><body><script>
      const shown = line => fetch('/tell/line' + line,
          {method: 'POST', body: document.querySelectorAll('li').length});
    </script>)");
    for (int line = 0; line < 5; ++line) {
      for (int i = 0; i < (line % 2 == 0 ? 1 : 2000); ++i) page.html("<li>茶 {}</li>", i * i);
      page.unsafe_raw("<script>shown(" + std::to_string(line) + ")</script>");
      told("line" + std::to_string(line));
    }
  });
  EXPECT_EQ(told("line3"), "4002");
  EXPECT_EQ(told("line4"), "4003");
}

TEST_P(Browser, WithNoScriptsTheContentOfDeferredPartsShowsAndNoPlaceholder) {
  server_.get("/frame", [](const Request&, Page& page) {
    write_document(page, "<!doctype html><h1>top</h1>[<p>wait</p>|<p>outer [..|inner]</p>]<p>end");
  });
  open([](const Request&, Page& page) {
    page.html(R"html(<!doctype html><iframe sandbox=allow-same-origin src=/frame onload="
        fetch('/tell/text', {method: 'POST', body: contentDocument.body.innerText})"></iframe>)html");
  });
  EXPECT_EQ(told("text"), "top\n\nend\n\nouter inner");
}

// The rest drive Chromium, and read the page from outside.
class Chromium : public ::testing::Test {
 protected:
  std::string serve(Handler handler) {
    server_.get("/{name}", std::move(handler));
    return "http://127.0.0.1:" + std::to_string(server_.start()) + '/';
  }

  test::LogLines log_;
  Promise<void> backend_;
  test::HttpServer server_{{.request_timeout = 120s}};
};

TEST_F(Chromium, WithScriptsOffEachPageHasAllTheTextOfTheInOrderPageAndNoMore) {
  server_.get("/{mode}/{number}", serve_document);
  const std::string site =
      serve([](const Request&, Page& page) { write_frames(page, kDocuments.size()); });
  test::Browser browser(test::Scripts::kOff);
  browser.open(site + "home");
  browser.wait_until_loaded();
  // In sorted order, since the copies of parts come last.
  const auto letters_of = [&](const std::string& frame) {
    const std::string body = "frames." + frame + ".document.body";
    browser.eval(body + ".querySelectorAll('script').forEach(script => script.remove())");
    return browser.eval("[..." + body + ".textContent].sort().join('').trim()");
  };
  for (std::size_t i = 0; i < kDocuments.size(); ++i) {
    const std::string number = std::to_string(i);
    EXPECT_EQ(letters_of("deferred" + number), letters_of("ordered" + number)) << kDocuments[i];
  }
  EXPECT_EQ(letters_of("deferred3"), "aden");
}

TEST_F(Chromium, FragmentsThatAScriptInsertsHaveTheirOwnContent) {
  const std::string site = serve([](const Request& request, Page& page) {
    if (request.param("name") == "home") return page.html("<p id=a></p><p id=b></p>");
    write_document(page, "[..|" + request.param("name") + "]");
  });
  test::Browser browser;
  browser.open(site + "home");
  browser.wait_until_loaded();
  browser.eval(
      "Promise.all([a, b].map(async p => p.innerHTML = await (await fetch(p.id)).text()))");
  EXPECT_EQ(browser.eval("document.body.innerHTML"), R"(<p id="a">a</p><p id="b">b</p>)");
}

TEST_F(Chromium, APartThatGoesOnKeepsWhatTheVisitorTypedInIt) {
  const std::string site = serve([this](const Request&, Page& page) {
    page.html("<!doctype html><body>");
    auto outer = page.defer([this](Page& part) {
      part.html("<input><script>self.runs = (self.runs ?? 0) + 1</script>");
      {
        auto inner = part.defer([this](Page&) { backend_.proxy().wait(); });
      }
      yield();
      part.html("<p>rest</p>");
    });
  });
  test::Browser browser;
  browser.open(site + "home");
  browser.type("input", "typed");
  backend_.set_value();
  browser.wait_until_loaded();
  EXPECT_EQ(browser.eval("[document.querySelector('input').value, runs, document.body.innerText]"),
            "typed,1,rest");
}

TEST_F(Chromium, ShowsTheNoticeWhereverAPageStopped) {
  const std::string site = serve([](const Request& request, Page& page) {
    page.unsafe_raw("<!doctype html><h1>Cart</h1>" + request.query("open"));
    if (request.param("name") != "cart") return;
    yield();
    throw std::runtime_error("the total failed");
  });
  test::Browser with_scripts;
  test::Browser without_scripts(test::Scripts::kOff);
  // A browser that is still starting might need longer than the notice is given.
  with_scripts.open(site + "home");
  without_scripts.open(site + "home");
  for (const char* open : {"", "<table><tr>", "<select><option>", "<svg><g>", "<details>"}) {
    for (test::Browser* browser : {&with_scripts, &without_scripts}) {
      browser->open(site + "cart?open=" + open);
      browser->wait_for_text("this page is incomplete");
      EXPECT_EQ(browser->eval("document.querySelector('[role=alert]').checkVisibility()"), "true");
    }
  }
}

}  // namespace
}  // namespace fanout::web
