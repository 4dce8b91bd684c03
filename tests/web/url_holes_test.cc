// Paths and pictures in the holes of URLs.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/web/internal/html/hole_writer.h"
#include "fanout/web/internal/html/literal_steps.h"
#include "fanout/web/page.h"
#include "fanout/web/testing/fetch.h"
#include "fanout/web/url.h"

namespace fanout::web {
namespace {

using ::testing::AnyOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

// What stands between the first two single quotes of the page.
template <class... Args>
std::string url_of(const Literal<std::type_identity_t<Args>...>& literal, const Args&... args) {
  Router router;
  router.get("/", [&](const Request&, Page& page) { page.html(literal, args...); });
  const std::string html = testing::fetch(router, "/").body();
  const std::size_t begin = html.find('\'') + 1;
  return html.substr(begin, html.find('\'', begin) - begin);
}

bool is_refused(std::string_view literal) {
  const std::array types = {internal::HoleType::kText};
  std::array<internal::Step, 2> steps;
  return internal::parse_literal(literal, types, steps) != internal::HtmlRefusal::kNone;
}

const TrustedUrl kCdn("https://cdn.example/v7");

TEST(UrlHoles, APathAfterABaseKeepsItsSlashes) {
  EXPECT_EQ(url_of("<a href='{}{}'>", kCdn, "/a b/c?.jpg"),
            "https://cdn.example/v7/a%20b/c%3F.jpg");
  EXPECT_EQ(url_of("<a href='{}/{}?q={}'>", kCdn, "a/b", "c/d"),
            "https://cdn.example/v7/a/b?q=c%2Fd");
  EXPECT_EQ(url_of("<a href='{}{}'>", TrustedUrl("/static/"), "a/b/"), "/static/a/b/");
  EXPECT_EQ(url_of("<a href='{}{}'>", TrustedUrl(""), "a/b"), "a/b");
  EXPECT_EQ(url_of("<a href='{}{}'>", "https://a.example", "/a/b"), "https://a.example/a/b");
  EXPECT_EQ(url_of("<a href='https://cdn.example/{}'>", "a/b"), "https://cdn.example/a/b");
}

TEST(UrlHoles, InMediaAnyValueAfterABaseIsAPath) {
  EXPECT_EQ(url_of("<img src='//cdn.example/l/{}/1.jpg'>", "a/b"), "//cdn.example/l/a/b/1.jpg");
  EXPECT_EQ(url_of("<video poster='{}/l/{}'>", kCdn, "a/b"), "https://cdn.example/v7/l/a/b");
  EXPECT_EQ(url_of("<img srcset='//c/{} 1x, //c/2/{} 2x, /{} 3x'>", "../b", "a/b,c", "a/b"),
            "about:invalid 1x, //c/2/a/b%2Cc 2x, /a%2Fb 3x");
}

TEST(UrlHoles, ElsewhereAValueIsOneSegmentUnlessItIsAUrlPath) {
  EXPECT_EQ(url_of("<a href='/users/{}'>", "a/b"), "/users/a%2Fb");
  EXPECT_EQ(url_of("<a href='{}/users/{}'>", kCdn, "a/b"), "https://cdn.example/v7/users/a%2Fb");
  EXPECT_EQ(url_of("<form action='//h/{}/delete'>", "a/b"), "//h/a%2Fb/delete");
  EXPECT_EQ(url_of("<a href='{}{}'>", kCdn, "0/old"), "https://cdn.example/v70%2Fold");

  EXPECT_EQ(url_of("<a href='/files/{}/raw'>", UrlPath("a/b c")), "/files/a/b%20c/raw");
  EXPECT_EQ(url_of("<a href='{}'>", UrlPath("javascript:a/b")), "javascript%3Aa/b");
  EXPECT_EQ(url_of("<a href='/?f={}'>", UrlPath("a/b")), "/?f=a%2Fb");
  EXPECT_EQ(url_of("<a title='{}'>", UrlPath("a/<b>")), "a/&lt;b&gt;");
}

TEST(UrlHoles, APathCannotClimbOrChooseTheHost) {
  for (const char* path : {"../a", "a/../../b", "a/..", "/../a", "a/./b"}) {
    EXPECT_EQ(url_of("<a href='{}/{}'>", kCdn, path), "about:invalid") << path;
    EXPECT_EQ(url_of("<img src='https://cdn.example/x/{}'>", path), "about:invalid") << path;
    EXPECT_EQ(url_of("<a href='/files/{}'>", UrlPath(path)), "about:invalid") << path;
  }
  EXPECT_EQ(url_of("<img src='//h/x/{}{}'>", "a/.", "."), "about:invalid");
  EXPECT_EQ(url_of("<a href='{}{}'>", TrustedUrl(""), "//evil.example/"), "about:invalid");
  EXPECT_EQ(url_of("<a href='{}{}'>", TrustedUrl("/"), "/evil.example"), "about:invalid");
  EXPECT_EQ(url_of("<a href='{}{}'>", TrustedUrl("https://a"), ".evil/x"), "about:invalid");
  EXPECT_EQ(url_of("<a href='/{}'>", UrlPath("/evil.example")), "about:invalid");
  EXPECT_EQ(url_of("<a href='{}'>", UrlPath("//evil.example")), "about:invalid");
  EXPECT_EQ(url_of("<a href='{}/{}'>", UrlPath("/"), "evil.example"), "about:invalid");
}

TEST(UrlHoles, NoGeneratedPathLeavesItsBase) {
  constexpr std::array kPieces = {"/", "/", ".", "..", "a", "%2e", "\\", "?", "#", ":", "\t", " "};
  std::minstd_rand random(1);
  const auto path = [&] {
    std::string text;
    for (auto count = random() % 6; count > 0; --count) text += kPieces[random() % kPieces.size()];
    return text;
  };
  for (int i = 0; i < 300; ++i) {
    const std::string url = url_of("<img src='{}{}{}'>", TrustedUrl("/"), path(), UrlPath(path()));
    if (url == "about:invalid") continue;
    EXPECT_THAT(url + '/', Not(AnyOf(HasSubstr("/../"), HasSubstr("%2e"), HasSubstr("\\"))));
    EXPECT_THAT(url, Not(StartsWith("//")));
  }
}

TEST(UrlHoles, RasterPicturesPassInMediaAlone) {
  const std::string png = "data:image/png;base64,iVBO+/==";
  EXPECT_EQ(url_of("<img src='{}'>", png), png);
  EXPECT_EQ(url_of("<img src='{}'>", "DATA:Image/JPEG,x"), "DATA:Image/JPEG,x");
  EXPECT_EQ(url_of("<source srcset='{}'>", png + " 2x"), png + " 2x");
  EXPECT_EQ(url_of("<img srcset='{} 2x'>", png), png + " 2x");
  EXPECT_EQ(url_of("<img src='data:image/png;base64,{}'>", "iV+"), "data:image/png;base64,iV%2B");
  EXPECT_EQ(url_of("<a href='{}'>", png), "about:invalid");
  for (const char* url :
       {"data:image/svg+xml,<svg/>", "data:text/html,image/png;", "data:image/png",
        "data:image/pngx,", "data:image/png?,", "data:", "javascript:image/png,"}) {
    EXPECT_EQ(url_of("<img src='{}'>", url), "about:invalid") << url;
  }
  EXPECT_TRUE(is_refused("<a href='data:image/png;base64,{}'>"));
  EXPECT_TRUE(is_refused("<img src='data:image/{};base64,'>"));
  EXPECT_TRUE(is_refused("<img src='data:image/svg+xml;base64,{}'>"));
}

TEST(UrlHoles, TheWriterTellsWhichUrlsItReplaced) {
  std::vector<std::string> refused;
  internal::HoleWriter writer(&refused);
  std::string html = "<img srcset='";
  writer.write(html, {internal::Escape::kWholeUrlList, '\'', true}, "a.png 1x, blob:b 2x");
  html += "' src='";
  writer.write(html, {internal::Escape::kWholeUrl, '\''}, "javascript:c");
  html += "'>";
  writer.finish(html);
  EXPECT_THAT(refused, ElementsAre("blob:b", "javascript:c"));
}

}  // namespace
}  // namespace fanout::web
