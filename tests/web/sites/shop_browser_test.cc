// The shop in Chromium, by keyboard alone and on a phone's width, with htmx and with no scripts.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "examples/shop/fake_backends.h"
#include "tests/web/support/browser.h"
#include "tests/web/support/http.h"

namespace fanout::test {
namespace {

using ::testing::HasSubstr;

class ShopInBrowser : public ::testing::TestWithParam<Scripts> {
 protected:
  ShopInBrowser() {
    const auto htmx = std::filesystem::canonical("../htmx/node_modules/htmx.org/dist/htmx.min.js");
    shop::add_site(server_, fakes_.backends(), {.htmx_folder = htmx.parent_path()});
    site_ = "http://127.0.0.1:" + std::to_string(server_.start());
    browser_.set_width(375);
  }

  // Waits for a page that says `text`, which must fit the screen.
  void expect_screen(const std::string& text) {
    browser_.wait_for_text(text);
    browser_.wait_until_loaded();
    // htmx marks what it has inserted until it has taken charge of the forms in it.
    browser_.wait_until("!document.querySelector('.htmx-added')");
    EXPECT_EQ(browser_.eval("document.documentElement.scrollWidth"), "375") << text;
  }

  void enter(const std::string& selector, const std::string& text = "") {
    browser_.tab_to(selector);
    if (!text.empty()) {
      browser_.eval("document.activeElement.select()");
      browser_.type(selector, text);
    }
    browser_.press("Enter");
  }

  // An expression for the cart's count. With scripts off, one that came late is at the page's end.
  const std::string count_ = GetParam() == Scripts::kOn
                                 ? "document.querySelector('#count').innerText"
                                 : "document.querySelector('.count').innerText";
  shop::FakeBackends fakes_;
  HttpServer server_;
  std::string site_;
  Browser browser_{GetParam()};
};

TEST_P(ShopInBrowser, BuysATea) {
  const bool has_htmx = GetParam() == Scripts::kOn;
  browser_.open(site_);
  expect_screen("Tea worth slowing");
  enter("a.card[href$=assam]");
  expect_screen("80 in stock");
  browser_.eval("window.samePage = true");
  enter("#quantity", "many");
  expect_screen("Enter a whole number");
  enter("#quantity", "3");
  expect_screen(has_htmx ? "Added." : "Your cart");
  EXPECT_EQ(browser_.eval(count_), "3");
  EXPECT_EQ(browser_.eval("window.samePage === true"), has_htmx ? "true" : "false");

  browser_.open(site_ + "/cart");
  expect_screen("$34.50");
  enter("#tins-assam", "2");
  expect_screen("$23.00");
  EXPECT_EQ(browser_.eval(count_), "2");
  enter("a[href='/checkout']");
  expect_screen("Where shall we send it?");
  browser_.type("#name", "Li Jie");
  enter("#address", " ");
  expect_screen("Enter the address");
  enter("#address", "1 West Lake");
  expect_screen("Thank you, Li Jie");
}

TEST_P(ShopInBrowser, BackAfterOrderingShowsAnEmptyCart) {
  browser_.open(site_ + "/products/assam");
  expect_screen("Add to cart");
  browser_.click("#add-button");
  browser_.wait_until(count_ + " == '1'");
  browser_.open(site_ + "/cart");
  expect_screen("$11.50");
  browser_.click("a[href='/checkout']");
  expect_screen("Where shall we send it?");
  browser_.type("#name", "Li Jie");
  enter("#address", "1 West Lake");
  expect_screen("Thank you");
  browser_.go_back(2);
  expect_screen("It is empty");

  browser_.open(site_ + "/products/coffee");
  expect_screen("no such page");
  EXPECT_THAT(browser_.text(), HasSubstr("Your order"));
}

INSTANTIATE_TEST_SUITE_P(Scripts, ShopInBrowser, ::testing::Values(Scripts::kOn, Scripts::kOff));

}  // namespace
}  // namespace fanout::test
