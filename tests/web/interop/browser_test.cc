#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"
#include "fanout/proxy/promise.h"
#include "fanout/proxy/task_group.h"
#include "tests/support/chromium.h"
#include "tests/support/subprocess.h"
#include "tests/web/support/http.h"

// Pages in headless Chromium. Their scripts tell the test what they see by posting to /tell/NAME.
namespace fanout::web {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;
using ::testing::Not;

class Browser : public ::testing::Test {
 protected:
  Browser() {
    server_.post("/tell/{name}", [this](const Request& request, Page&) {
      message(request.param("name")).set_value(request.body());
    });
  }

  void open(Handler home) {
    server_.get("/", std::move(home));
    auto command = test::headless_chromium(::testing::TempDir() + random_token());
    command.push_back("http://127.0.0.1:" + std::to_string(server_.start()));
    chromium_.emplace(command);
  }

  void TearDown() override { chromium_->stop(SIGTERM); }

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
  std::optional<test::Subprocess> chromium_;
};

TEST_F(Browser, PaintsTheShellWhileABackendIsHeldAndFillsItUnderANonceOnlyPolicy) {
  open([this](const Request&, Page& page) {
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

TEST_F(Browser, EndsWithTheSameDomAsTheInOrderPage) {
  server_.get("/{mode}/{number}", [](const Request& request, Page& page) {
    if (request.param("mode") == "ordered") page.in_order();
    page.html("<!doctype html>");
    write_document(page, kDocuments.at(std::stoul(request.param("number"))));
  });
  open([](const Request&, Page& page) {
    page.html(R"(<!doctype html><script>
      const describe = node => node.nodeType == 1
          ? `<${node.namespaceURI.split('/').pop()}:${node.localName}` +
            `${[...node.attributes].map(a => ` ${a.name}=${a.value}`).join('')}>` +
            `${[...node.childNodes].map(describe).join('')}</>`
          : node.nodeType == 8 ? `(comment ${node.data})` : node.data ?? '';
      const report = frame => fetch('/tell/' + frame.name,
          {method: 'POST', body: [...frame.contentDocument.childNodes].map(describe).join('')});
    </script><body>)");
    for (std::size_t i = 0; i < kDocuments.size(); ++i) {
      for (const char* mode : {"ordered", "deferred"}) {
        const std::string number = std::to_string(i);
        page.unsafe_raw(std::string("<iframe onload='report(this)' name=") + mode + number +
                        " src=/" + mode + '/' + number + "></iframe>");
      }
    }
  });
  for (std::size_t i = 0; i < kDocuments.size(); ++i) {
    SCOPED_TRACE(kDocuments[i]);
    const std::string number = std::to_string(i);
    EXPECT_THAT(test::http_get(server_.port(), "/deferred/" + number).body, HasSubstr("<script>"));
    EXPECT_THAT(told("ordered" + number), AllOf(HasSubstr(":body"), Not(HasSubstr("wait"))));
    EXPECT_EQ(told("deferred" + number), told("ordered" + number));
  }
}

}  // namespace
}  // namespace fanout::web
