#include "fanout/web/request.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "fanout/web/cookie.h"
#include "fanout/web/http_error.h"
#include "fanout/web/internal/page/deferral.h"
#include "fanout/web/internal/server/request_parser.h"

namespace fanout::web {
namespace {

using internal::RequestParser;
using ::testing::ElementsAre;

TEST(Request, DecodesItsQuery) {
  const Request request("GET", "/s?q=green+t%C3%A9a&tag=a&t%61g=b%26c&empty&bad=%zz%4&cut=%C3");
  EXPECT_EQ(request.path(), "/s");
  EXPECT_EQ(request.query("q"), "green téa");
  EXPECT_THAT(request.query_all("tag"), ElementsAre("a", "b&c"));
  EXPECT_THAT(request.query_all("empty"), ElementsAre(""));
  EXPECT_EQ(request.query("missing"), "");
  EXPECT_EQ(request.query("bad"), "%zz%4");
  EXPECT_EQ(request.query("cut"), "\uFFFD");
}

TEST(Request, TakesThePathFromAnAbsoluteTarget) {
  EXPECT_EQ(Request("GET", "http://example.com/a?b").target(), "/a?b");
  EXPECT_EQ(Request("GET", "http://example.com?b").target(), "/?b");
}

TEST(Request, ReadsAFormButRefusesToReadAnotherBodyAsAnEmptyOne) {
  Request form("POST", "/");
  form.add_header("content-type", "application/x-www-form-urlencoded;charset=UTF-8");
  form.append_body("name=Li+Jie&n=1&n=2");
  EXPECT_EQ(form.form("name"), "Li Jie");
  EXPECT_THAT(form.form_all("n"), ElementsAre("1", "2"));

  Request upload("POST", "/");
  upload.add_header("Content-Type", "multipart/form-data; boundary=x");
  upload.append_body("--x");
  EXPECT_THROW(std::ignore = upload.form("name"), HttpError);
}

TEST(Request, ReadsBackTheCookiesThatAPageSets) {
  const std::string set = internal::format_cookie("who", "a;b é+", {});
  EXPECT_EQ(set, "who=a%3Bb%20%C3%A9%2B; Path=/; Secure; HttpOnly; SameSite=Lax");
  Request request;
  request.add_header("Cookie", "xwho=1;quoted=\"q\"; b64=a+b==");
  request.add_header("cookie", set.substr(0, set.find(';')));
  EXPECT_EQ(request.cookie("who"), "a;b é+");
  EXPECT_EQ(request.cookie("quoted"), "q");
  EXPECT_EQ(request.cookie("b64"), "a+b==");
  EXPECT_EQ(request.cookie("ho"), "");
}

TEST(Cookie, RefusesWhatABrowserWouldDrop) {
  using internal::format_cookie;
  EXPECT_THROW(format_cookie("a b", "", {}), std::invalid_argument);
  EXPECT_THROW(format_cookie("a", std::string(4096, 'x'), {}), std::invalid_argument);
  EXPECT_THROW(format_cookie("a", "", {.path = "/; Domain=x"}), std::invalid_argument);
  EXPECT_THROW(format_cookie("a", "", {.secure = false, .same_site = SameSite::kNone}),
               std::invalid_argument);
}

TEST(Headers, RefuseCrAndLfAndChangeNothing) {
  Headers headers;
  headers.add("A", "1");
  for (const char* value : {"x\r\nSet-Cookie: y", "x\n", "x\r"}) {
    EXPECT_THROW(headers.set("A", value), std::invalid_argument);
  }
  EXPECT_THROW(headers.add("A: 1\r\nB", "2"), std::invalid_argument);
  EXPECT_THROW(headers.add("", "2"), std::invalid_argument);
  EXPECT_EQ(headers.lines(), "A: 1\r\n");
}

TEST(Headers, SetReplacesEveryValueOfThatName) {
  Headers headers;
  headers.add("Link", "a");
  headers.add("Linked", "b");
  headers.add("link", "c");
  EXPECT_EQ(headers.get("LINK"), "a");
  headers.set("LINK", "d");
  EXPECT_EQ(headers.lines(), "Linked: b\r\nLINK: d\r\n");
}

TEST(ScriptPolicy, FindsTheNonceOrThatNoInlineScriptWillRun) {
  const auto under = [](const char* policy) {
    Headers headers;
    headers.add("content-security-policy", policy);
    auto fills = internal::choose_fills(Request(), headers);
    if (!fills) return std::string("blocked");
    std::string script;
    fills->append_fill(script, 1, "");
    constexpr std::string_view kStart = "<script nonce=\"";
    const std::size_t at = script.find(kStart);
    if (at == std::string::npos) return std::string();
    script.erase(0, at + kStart.size());
    return script.substr(0, script.find('"'));
  };
  EXPECT_EQ(under("default-src 'none'; script-src 'self' 'nonce-ab+c='"), "ab+c=");
  EXPECT_EQ(under("style-src 'nonce-a'; frame-ancestors 'none'"), "");
  EXPECT_EQ(under("script-src 'unsafe-inline'"), "");
  EXPECT_EQ(under("default-src 'self'; style-src 'nonce-a'"), "blocked");
  EXPECT_EQ(under("script-src 'unsafe-inline' 'sha256-a'"), "blocked");
  EXPECT_EQ(under("script-src 'nonce-a', script-src 'nonce-b'"), "blocked");
  EXPECT_EQ(under("script-src 'nonce-a'; require-trusted-types-for 'script'"), "blocked");
}

class Parsing : public ::testing::Test {
 protected:
  // Feeds `bytes`, `step` at a time. Returns the status of the refusal, 200, or 0 if unfinished.
  int parse(std::string_view bytes, std::size_t step = 1 << 20) {
    parser_.reset();
    std::string buffer;
    for (; !bytes.empty(); bytes.remove_prefix(std::min(step, bytes.size()))) {
      buffer += bytes.substr(0, step);
      std::string_view input = buffer;
      parser_.feed(input);
      rest_ = buffer = std::string(input);
      if (parser_.state() == RequestParser::State::kComplete) return 200;
      if (parser_.state() == RequestParser::State::kRefused) return parser_.refusal_status();
    }
    return 0;
  }

  Request request_;
  RequestParser parser_{request_, 200, 10};
  std::string rest_;
};

TEST_F(Parsing, ReadsARequestHoweverItIsCut) {
  for (const std::size_t step : {1, 2, 7, 1000}) {
    EXPECT_EQ(parse("\r\nPOST /a?b HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n"
                    "3\r\nabc\r\n2;x=y\r\nde\r\n0\r\nX-Admin: yes\r\n\r\n",
                    step),
              200);
    EXPECT_EQ(request_.method() + request_.target() + request_.body(), "POST/a?babcde");
    EXPECT_EQ(request_.headers().lines(), "Host: x\r\nTransfer-Encoding: chunked\r\n");
  }
}

TEST_F(Parsing, LeavesTheNextRequestAlone) {
  EXPECT_EQ(parse("PUT / HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\nabGET /"), 200);
  EXPECT_EQ(rest_, "GET /");
}

TEST_F(Parsing, RefusesWhatIsTooLargeAsSoonAsThatIsKnown) {
  const std::string post = "POST / HTTP/1.1\r\nHost: x\r\n";
  std::string many_headers = post;
  for (int i = 0; i < 50; ++i) many_headers += "A: b\r\n";
  for (const std::size_t step : {1, 30, 1000}) {
    EXPECT_EQ(parse(post + "A: " + std::string(300, 'a'), step), 431);
    EXPECT_EQ(parse(many_headers, step), 431);
    EXPECT_EQ(parse(post + "Content-Length: 11\r\n\r\n", step), 413);
    const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
    EXPECT_EQ(parse(chunked + "6\r\nabcdef\r\n6\r\nabcdef\r\n", step), 413);
    EXPECT_EQ(parse(chunked + "1;" + std::string(300, 'a'), step), 431);
  }
}

TEST_F(Parsing, RefusesABodyWhoseEndIsAmbiguous) {
  for (const char* headers : {"Content-Length: 1\r\nContent-Length: 2\r\n",
                              "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n",
                              "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n",
                              "Transfer-Encoding: gzip\r\n", "Transfer-Encoding: gzip, chunked\r\n",
                              "Transfer-Encoding : chunked\r\n", "Content-Length: -1\r\n"}) {
    EXPECT_EQ(parse(std::string("POST / HTTP/1.1\r\nHost: x\r\n") + headers + "\r\n0\r\n\r\n"), 400)
        << headers;
  }
}

TEST_F(Parsing, NeedsAHostOnlyInHttp11) {
  EXPECT_EQ(parse("GET / HTTP/1.1\r\n\r\n"), 400);
  EXPECT_EQ(parse("GET / HTTP/1.0\r\n\r\n"), 200);
  EXPECT_EQ(parse("\x16\x03\x01 hello\r\n\r\n"), 400);
}

}  // namespace
}  // namespace fanout::web
