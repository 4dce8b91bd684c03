#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

#include "fanout/web/internal/html/escape.h"
#include "fanout/web/internal/html/literal_steps.h"
#include "fanout/web/literal.h"

// The parser that Page::html runs at compile time, run here at run time, where a refusal is a
// value. wrong_html.cc checks that refusals do stop a build.
namespace fanout::web::internal {
namespace {

using ::testing::HasSubstr;

// A value with the type that Literal would give its hole.
struct Argument {
  template <class T>
  Argument(const T& given)  // NOLINT(google-explicit-constructor)
      : type(hole_type<T>()), value(printed(given)) {}

  HoleType type;
  HoleValue value;
};
using Arguments = std::initializer_list<Argument>;

std::string html(std::string_view literal, Arguments arguments) {
  std::vector<HoleType> types;
  std::vector<HoleValue> values;
  for (const Argument& argument : arguments) {
    types.push_back(argument.type);
    values.push_back(argument.value);
  }
  std::vector<Step> steps(values.size() + 1);
  const HtmlRefusal refusal = parse_literal(literal, types, steps);
  if (refusal != HtmlRefusal::kNone) throw std::invalid_argument(std::string(explain(refusal)));
  std::string out;
  render(out, literal, steps.data(), values);
  return out;
}

std::string refusal(std::string_view literal, Arguments values = {"x"}) {
  try {
    return "accepted as " + html(literal, values);
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
}

std::string href(std::string_view value, Arguments values) {
  const std::string tag = html("<a href=\"" + std::string(value) + "\">", values);
  return tag.substr(9, tag.size() - 11);
}

TEST(Html, EscapesTextAndQuotedAttributes) {
  EXPECT_EQ(html("<p>{}</p>", {"<b>&\"'"}), "<p>&lt;b&gt;&amp;&quot;&#39;</p>");
  EXPECT_EQ(html("<p title=\"{}\" class='a {}'>", {"\" x=\"", "' y='"}),
            "<p title=\"&quot; x=&quot;\" class='a &#39; y=&#39;'>");
  EXPECT_EQ(html("<title>{}</title>", {"</title>"}), "<title>&lt;/title&gt;</title>");
  EXPECT_EQ(html("1 < 2 {}", {"&"}), "1 < 2 &amp;");
}

TEST(Html, FindsASpecialByteAtEveryOffsetOfALongText) {
  for (std::size_t at = 0; at < 70; ++at) {
    const std::string before(at, 'a');
    const std::string after(70 - at, 'b');
    const auto around = [&](const char* middle) { return (before + middle).append(after); };
    EXPECT_EQ(html("{}", {around("<")}), around("&lt;"));
    EXPECT_EQ(html("{}", {around("é😀>")}), around("é😀&gt;"));
    EXPECT_EQ(html("{}", {around("\xFF")}), around("\uFFFD"));
  }
}

TEST(Html, ReplacesInvalidUtf8AsABrowserWould) {
  EXPECT_EQ(html("{}", {"\xC0\xBC"}), "\uFFFD\uFFFD");
  EXPECT_EQ(html("{}", {"\xE0\x80\xBC"}), "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(html("{}", {"\xED\xA0\x80"}), "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(html("{}", {"\xF4\x90\x80\x80"}), "\uFFFD\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(html("{}", {"\xE2\x82<"}), "\uFFFD&lt;");
  EXPECT_EQ(html("<i title=\"{}\">", {"\xF0\x9F\x98"}), "<i title=\"\uFFFD\">");
  EXPECT_EQ(html("{}", {std::string_view("a\0b", 3)}), "a\uFFFDb");
  EXPECT_EQ(html("{}", {"\u0080\u07FF\u0800\uD7FF\uFFFF\U00010000\U0010FFFF"}),
            "\u0080\u07FF\u0800\uD7FF\uFFFF\U00010000\U0010FFFF");
}

TEST(Html, SpellsNumbers) {
  EXPECT_EQ(html("{} {} {} {} {} {}", {INT64_MIN, UINT64_MAX, 0.1F, 100000.0, 1e300, true}),
            "-9223372036854775808 18446744073709551615 0.1 100000 1e+300 true");
}

TEST(Html, AllowsOnlyRelativeHttpAndMailtoUrls) {
  for (const char* url : {"/a/b?c=d#e", "a.html", "//cdn.example/x", "HTTPS://example.com/%20",
                          "http://example.com", "mailto:a@example.com", "/go?to=a:b", ""}) {
    EXPECT_EQ(href("{}", {url}), url);
  }
  for (const char* url : {"javascript:alert(1)", " JaVaScRiPt:x", "data:text/html,x", "file:///x",
                          "a-very-long-scheme-name-indeed:x"}) {
    EXPECT_EQ(href("{}", {url}), "about:invalid") << url;
  }
  EXPECT_EQ(href("{}", {"java\tscript:x"}), "java%09script:x");
  EXPECT_EQ(href("{}", {" /a b?é&\"' "}), "/a%20b?%C3%A9&amp;%22&#39;");
  EXPECT_EQ(href("{}", {"javascript&colon;x"}), "javascript&amp;colon;x");
}

TEST(Html, JudgesAUrlWholeSoThatHolesCannotAssembleAScheme) {
  EXPECT_EQ(href("{}{}", {"java", "script:x"}), "javascript%3Ax");
  EXPECT_EQ(href("{}{}:x", {"java", "script"}), "about:invalid");
  EXPECT_EQ(href("{}:{}", {"javascript", "x"}), "about:invalid");
  EXPECT_EQ(href("java{}:x", {"script"}), "about:invalid");
  EXPECT_EQ(href("{}\nscript:x", {"java"}), "about:invalid");
  EXPECT_EQ(href("{}://example.com", {"https"}), "https://example.com");
}

TEST(Html, PercentEncodesLaterInAUrl) {
  EXPECT_EQ(href("/u/{}?q={}#{}", {"../a", "b&c=d é", "\""}), "/u/..%2Fa?q=b%26c%3Dd%20%C3%A9#%22");
  EXPECT_EQ(href("{}&page={}", {"/s?q=a", "1&x"}), "/s?q=a&page=1%26x");
  EXPECT_EQ(href("tel:{}", {"+1 2"}), "tel:%2B1%202");
  EXPECT_EQ(html("<img srcset=\"{} 1x, {} 2x,/i/{} 3x\">", {"/a b", "javascript:x", "c,d"}),
            "<img srcset=\"/a%20b 1x, about:invalid 2x,/i/c%2Cd 3x\">");
}

TEST(Html, ALaterHoleNeverChangesTheHost) {
  EXPECT_EQ(href("/{}/{}/login", {"", "other.example"}), "about:invalid");
  EXPECT_EQ(href("/{}/login", {""}), "about:invalid");
  EXPECT_EQ(href("/{}{}\\x", {"", ""}), "about:invalid");
  EXPECT_EQ(href("{}/{}", {"/", "other.example"}), "about:invalid");
  EXPECT_EQ(href("{}/{}", {TrustedUrl("/"), "other.example"}), "about:invalid");
  EXPECT_EQ(href("{}{}", {"https://example.com", ".other.example"}), "about:invalid");
  EXPECT_EQ(href("{}{}", {"https://example.com", "@other.example"}), "about:invalid");
  EXPECT_EQ(href("{}:{}", {"https", "other.example"}), "about:invalid");
  EXPECT_EQ(href("{}{}", {"", "//other.example"}), "about:invalid");
  EXPECT_EQ(href("{}{}", {"https://example.com/", "a/b"}), "https://example.com/a/b");
  EXPECT_EQ(href("{}{}/a", {"https://example.com", ""}), "https://example.com/a");
  EXPECT_EQ(href("/{}/{}/login", {"en", ""}), "/en//login");
  EXPECT_EQ(href("/{}", {""}), "/");
  for (const char* url : {"https://{}/a", "//{}", "https://example.com{}", "https:{}", "/\\{}",
                          "https://{}.example.com", "http{}://example.com", "app://{}"}) {
    EXPECT_THAT(refusal("<a href='" + std::string(url) + "'>"), HasSubstr("the host")) << url;
  }
}

TEST(Html, ALaterHoleNeverClimbsThePath) {
  for (const char* dots : {".", ".."}) {
    EXPECT_EQ(href("/users/{}/delete", {dots}), "about:invalid");
    EXPECT_EQ(href("/users/{}?a", {dots}), "about:invalid");
    EXPECT_EQ(href("/users/{} ", {dots}), "about:invalid");
    EXPECT_EQ(href("{}/{}", {"/it's", dots}), "about:invalid");
  }
  EXPECT_EQ(href("/a/{}{}/b", {".", "."}), "about:invalid");
  EXPECT_EQ(href("/a/{}.{}", {"", ""}), "about:invalid");
  EXPECT_EQ(href("/a/%2{}/b", {"e"}), "about:invalid");
  EXPECT_EQ(href("/a/{}/{}.png?{}#{}", {"...", "..", "..", ".."}), "/a/.../...png?..#..");
  EXPECT_EQ(href("/a/{}", {"%2e%2e"}), "/a/%252e%252e");
  EXPECT_EQ(href("../{}/../b", {""}), "..//../b");
  EXPECT_EQ(href("{}/{}", {"../a", "b"}), "../a/b");
  EXPECT_EQ(html("<a href='/a/{}'>{}<a href='/b/{}'><a href='/c/{}'>", {"..", "x", "", "."}),
            "<a href='about:invalid'>x<a href='/b/'><a href='about:invalid'>");
}

TEST(Html, TakesAWholeSrcset) {
  const auto srcset = [](const char* list) { return html("<img srcset='{}'>", {list}); };
  EXPECT_EQ(srcset("/a.jpg 1x, /w_9,ar:1/b.jpg 2x"),
            "<img srcset='/a.jpg 1x, /w_9,ar:1/b.jpg 2x'>");
  EXPECT_EQ(srcset("/a 1x,javascript:x 2x"), "<img srcset='/a 1x, about:invalid 2x'>");
  EXPECT_EQ(html("<img srcset='/w,{} {}w, {} 2x,/{}/b 3x'>", {"a/b", 640, "/c", ""}),
            "<img srcset='/w,a%2Fb 640w, /c 2x,about:invalid 3x'>");
}

TEST(Html, KnowsTheAttributesOfHtmxAlpineAndVue) {
  EXPECT_EQ(
      html("<a hx-get='/p?q={}' data-hx-post='{}' hx-target='#r{}'>", {"a&b", "javascript:x", "1"}),
      "<a hx-get='/p?q=a%26b' data-hx-post='about:invalid' hx-target='#r1'>");
  for (const char* name :
       {"x-data", "X-INIT", "x-on:click", "@click", ":href", "v-html", "#slot", "hx-on:click",
        "hx-on--after-request", "data-hx-on:click", "hx-vals", "hx-vars", "hx-headers",
        "hx-trigger", "_", "ng-click", "script", "data-script"}) {
    EXPECT_THAT(refusal("<p " + std::string(name) + "=\"{n:'{}'}\">"), HasSubstr("Alpine")) << name;
  }
}

TEST(Html, KeepsALeadingNewlineThatABrowserWouldDrop) {
  EXPECT_EQ(html("<textarea>{}</textarea>", {"\na"}), "<textarea>\n\na</textarea>");
  EXPECT_EQ(html("<pre class=a>{}{}</pre>", {"", "\na"}), "<pre class=a>\n\na</pre>");
  EXPECT_EQ(html("<pre>{}{}</pre>", {"a", "\n"}), "<pre>a\n</pre>");
  EXPECT_EQ(html("<pre>\n{}</pre>", {"\na"}), "<pre>\n\na</pre>");
}

TEST(Html, AllowsAHoleOnceTheLiteralHasFixedWhatIsLoaded) {
  for (const std::string literal :
       {"<script src='/app.js?v={}'></script>", "<link rel=stylesheet href='/a.css?v={}'>",
        "<iframe src='https://host/embed/{}'></iframe>", "<use href='/icons.svg#{}'/>",
        "<use href='#{}'/>", "<link href='/{}' rel='shortcut icon'>"}) {
    std::string expected = literal;
    EXPECT_EQ(html(literal, {"a/&"}), expected.replace(literal.find("{}"), 2, "a%2F%26"));
  }
  EXPECT_EQ(html("<iframe src='/e/{}'></iframe>", {".."}), "<iframe src='about:invalid'></iframe>");
  EXPECT_THAT(refusal("<link rel='icon stylesheet' href='/{}'>"), HasSubstr("loads code"));
  EXPECT_THAT(refusal("<link rel rel=icon href='/{}'>"), HasSubstr("loads code"));
  EXPECT_EQ(html("<p style='width:{}%'>", {12.5}), "<p style='width:12.5%'>");
  EXPECT_EQ(href("{}", {"tel:+1-555-0100"}), "tel:+1-555-0100");
}

TEST(Html, TrustsOnlyTheTypesThatSaySo) {
  EXPECT_EQ(html("<script src='{}/app.js?v={}'></script>", {TrustedUrl("https://cdn/a"), "/"}),
            "<script src='https://cdn/a/app.js?v=%2F'></script>");
  EXPECT_EQ(href("https://{}/a/{}", {TrustedUrl("host:8"), "b"}), "https://host:8/a/b");
  EXPECT_EQ(href("{}/a/{}", {TrustedUrl("app://x"), "b"}), "app://x/a/b");
  EXPECT_THAT(refusal("<script src='{}/{}'></script>", {TrustedUrl("/js"), "a"}),
              HasSubstr("loads code"));
  EXPECT_EQ(html("<p>{}{}", {TrustedHtml("<b>a</b>"), TrustedUrl("<")}), "<p><b>a</b>&lt;");
  EXPECT_THAT(refusal("<p title='{}'>", {TrustedHtml("a")}), HasSubstr("only between tags"));
  EXPECT_THAT(refusal("<title>{}</title>", {TrustedHtml("a")}), HasSubstr("only between tags"));
}

TEST(Html, FillsJsonInAScript) {
  EXPECT_EQ(html(R"(<script type="application/ld+json">{"a":"\" {}","b":[{},{},{},{}]}</script>)",
                 {"</script>\"\t", "\\", 1.5, true, NAN}),
            R"(<script type="application/ld+json">{"a":"\" \u003c/script\u003e\"\t",)"
            R"("b":["\\",1.5,true,null]}</script>)");
  EXPECT_THAT(refusal("<script type=application/json>\"<{}\"</script>"), HasSubstr("in JSON"));
  EXPECT_THAT(refusal("<script type=module type=application/json>{}</script>"),
              HasSubstr("not in <script>"));
}

TEST(Html, WritesAConditionalAttributeOnlyIfTrue) {
  EXPECT_EQ(html("<input checked?={} disabled?={}>", {true, false}), "<input checked >");
  EXPECT_THAT(refusal("<input checked?={}>"), HasSubstr("takes a bool"));
  EXPECT_THAT(refusal("<input checked?=\"{}\">", {true}), HasSubstr("without quotes"));
  EXPECT_THAT(refusal("<input on?={}click=\"a\">", {true}), HasSubstr("followed by a space"));
}

TEST(Html, LeavesBracesInScriptAndStyleAlone) {
  EXPECT_EQ(html("<script nonce=\"{}\">if (a<b) {}</script><STYLE>p {}</style >{}", {"n", "<"}),
            "<script nonce=\"n\">if (a<b) {}</script><STYLE>p {}</style >&lt;");
  EXPECT_EQ(html("<p onclick=\"if (a) { b() }\">{ x }", {}), "<p onclick=\"if (a) { b() }\">{ x }");
  EXPECT_THAT(refusal("<script>var a = {};</script>"), HasSubstr("not in <script>"));
  EXPECT_THAT(refusal("<script></scriptx>{}</script>"), HasSubstr("more arguments"));
}

TEST(Html, RefusesHolesThatNoEscapingMakesSafe) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"<{}>", "tag or attribute name"},
      {"<h{}>", "tag or attribute name"},
      {"</{}>", "tag or attribute name"},
      {"<p {}>", "tag or attribute name"},
      {"<p data-{}=\"a\">", "tag or attribute name"},
      {"<p a=\"b\"{}>", "tag or attribute name"},
      {"<p class={}>", "unquoted"},
      {"<p class = a\"{}\">", "unquoted"},
      {"<p ONCLICK=\"f('{}')\">", "on* handler"},
      {"<p/onclick = '{}'>", "on* handler"},
      {"<p style=\"color: {}\">", "style attribute"},
      {"<iframe srcdoc=\"{}\"></iframe>", "srcdoc"},
      {"<!-- a > {} -->", "comment"},
      {"<!doctype {}>", "comment"},
      {"<?xml {}?>", "comment"},
      {"<script src=\"/js/{}\"></script>", "loads code"},
      {"<iframe src=\"{}\"></iframe>", "loads code"},
      {"<object data=\"{}\">", "loads code"},
      {"<base href=\"{}\">", "loads code"},
      {"<use xlink:href=\"{}\">", "loads code"},
      {R"(<link href="{}" rel="stylesheet">)", "loads code"},
      {R"(<link rel="stylesheet" rel="icon" href="{}">)", "loads code"},
      {R"(<link rel="{}" href="/upload">)", "loads code"},
      {R"(<meta content="0; url={}" http-equiv="refresh">)", "http-equiv"},
      {R"(<set attributeName="href" to="{}">)", "SVG animation"},
      {"<a href=\" javascript:f({})\">", "javascript:"},
      {"<a href=\"javascript&#58;{}\">", "character reference"},
      {"<a href=\"{}&colon;x\">", "character reference"},
      {"<svg><title><a href=\"{}\"></title>", "follow a <"},
      {"<xmp>{}</xmp>", "raw text"},
      {"<script><!--<script></script>{}</script>", "hide its end tag"},
  };
  for (const auto& [literal, reason] : cases) {
    EXPECT_THAT(refusal(literal), HasSubstr(reason)) << literal;
  }
}

TEST(Html, AcceptsHolesNextToTheRefusedOnes) {
  for (const char* literal :
       {R"(<link href="{}" rel="canonical">)", R"(<meta name="description" content="{}">)",
        "<!-- a -->{}", "<!-->{}", "<!-- a --!>{}", "<!doctype html>{}", "<textarea>{}</textarea>",
        "<noscript><img src=\"{}\"></noscript>", "<p title=\"a > b\">{}", "<br/>{}"}) {
    EXPECT_THAT(refusal(literal), HasSubstr("accepted")) << literal;
  }
}

TEST(Html, RefusesALiteralThatWouldMisleadTheNextOne) {
  for (const char* literal : {"<a href=\"", "<a ", "<a", "<", "<!-- a", "<a b=c"}) {
    EXPECT_THAT(refusal(literal, {}), HasSubstr("ends inside a tag")) << literal;
  }
  for (const char* literal : {"<script>", "<style>a", "<textarea>", "<template><p>", "<math>"}) {
    EXPECT_THAT(refusal(literal, {}), HasSubstr("literal that opens them")) << literal;
  }
}

TEST(Html, CountsHolesAgainstArguments) {
  EXPECT_THAT(refusal("{} {}"), HasSubstr("more holes"));
  EXPECT_THAT(refusal("<a href=\"{}\">", {}), HasSubstr("more holes"));
  EXPECT_THAT(refusal("{:.2f}"), HasSubstr("only {} is a hole"));
}

TEST(Html, DataInAScriptCannotEndIt) {
  std::string out;
  append_script_json(out, R"({"a":"</script><!--&"})");
  EXPECT_EQ(out, R"({"a":"\u003c/script>\u003c!--\u0026"})");
  out.clear();
  append_script_string(out, "</script>\"\\\n");
  EXPECT_EQ(out, R"(\x3c/script>\"\\\n)");
}

}  // namespace
}  // namespace fanout::web::internal
