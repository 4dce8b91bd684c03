// A small site of templates with its tests, from which the README and the manual quote.

#include <fanout/client/testing/fake_service.h>
#include <fanout/web/templates.h>
#include <fanout/web/testing/fetch.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "profile.fanout.h"

namespace demo {
namespace {

using namespace std::chrono_literals;
using namespace profile_rpc;
using fanout::Service;
using fanout::web::Page;
using fanout::web::Request;
using fanout::web::Templates;
using fanout::web::TrustedHtml;
using fanout::web::TrustedUrl;

std::string thousands(std::int64_t number) { return std::to_string(number / 1000) + "k"; }

Templates load_templates(const Service& service, bool debug) {
  Templates templates;
  templates.function("thousands", thousands);
  templates.function("score",
                     [=](const std::string& name) { return service.async(get_score, name); });
  templates.load("examples/templates/templates", {.reload = debug});
  return templates;
}

void home(const Service& service, const Templates& templates, Page& page) {
  auto user = service.async(get_user_info, "lijie");  // Three calls, none waited for.
  auto score = service.async(get_score, "lijie");
  auto mails = service.async(get_mails, "lijie");
  templates.render(page, "home.html", {{"user", user}, {"score", score}, {"mails", mails}});
}

void ranking(const Templates& templates, const Request& request, Page& page) {
  const std::vector<std::string> names = {"ann", "bob"};
  if (request.header("HX-Request") == "true") {
    templates.render_block(page, "ranking.html", "rows", {{"names", names}});
  } else {
    templates.render(page, "ranking.html", {{"names", names}, {"title", "This week"}});
  }
}

void table(const Service& service, const Templates& templates, Page& page) {
  std::vector<fanout::web::Value> rows;
  for (const std::string name : {"ann", "bob"}) {
    rows.push_back({{"name", name}, {"score", service.async(get_score, name)}});
  }
  templates.render(page, "table.html", {{"rows", rows}});
}

void link(const std::string& name, const std::string& tab, Page& page) {
  page.html("<a href='/users/{}?tab={}' title='{}'>{}</a>", name, tab, name, name);
  const TrustedUrl cdn("https://cdn.example/v7");
  page.html("<script src='{}/app.js'></script>{}", cdn, TrustedHtml("<em>Sale</em>"));
}

TEST(Templates, AreAllRight) {
  const fanout::testing::FakeService service;
  EXPECT_NO_THROW(load_templates(service, /*debug=*/false));
}

class Site : public ::testing::Test {
 protected:
  Site() {
    service_.on(get_user_info, [](const UserRequest& request) {
      User user;
      user.set_name(request.name());
      return user;
    });
    service_.on(get_score, [](const UserRequest&) {
      fanout::sleep(20ms);
      Score score;
      score.set_points(3000);
      return score;
    });
    service_.on(get_mails, [](const UserRequest&) { return Mails(); });
    const Templates templates = load_templates(service_, /*debug=*/false);
    router_.get("/", [=, this](const Request&, Page& page) { home(service_, templates, page); });
    router_.get("/table",
                [=, this](const Request&, Page& page) { table(service_, templates, page); });
    router_.get("/link", [](const Request&, Page& page) { link("A & B", "mail", page); });
    router_.get("/ranking", std::bind_front(ranking, templates));
  }

  fanout::testing::FakeService service_;
  fanout::web::Router router_;
};

TEST_F(Site, ShowsTheHomePage) {
  EXPECT_EQ(fanout::web::testing::fetch(router_, "/").html(),
            "<h1>lijie</h1>\n<p>3000 points</p>\n");
}

TEST_F(Site, FetchesAllScoresInOneRoundTrip) {
  const auto page = fanout::web::testing::fetch(router_, "/ranking");
  EXPECT_EQ(page.html(), "<h1>This week</h1>\n<li>ann: 3k</li><li>bob: 3k</li>");
  EXPECT_EQ(page.chunks.back().time, 20ms);
}

TEST_F(Site, ShowsRecordsThatHoldProxies) {
  EXPECT_EQ(fanout::web::testing::fetch(router_, "/table").html(),
            "<tr><td>ann<td>3000<tr><td>bob<td>3000");
}

TEST_F(Site, EscapesEachValueForItsPlace) {
  EXPECT_EQ(fanout::web::testing::fetch(router_, "/link").html(),
            "<a href='/users/A%20%26%20B?tab=mail' title='A &amp; B'>A &amp; B</a>"
            "<script src='https://cdn.example/v7/app.js'></script><em>Sale</em>");
}

}  // namespace
}  // namespace demo
