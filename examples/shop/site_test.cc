// The whole shop on fake backends, in virtual time: a hung backend costs these tests nothing.

#include <fanout/loop/loop.h>
#include <fanout/web/testing/fetch.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <map>
#include <string>
#include <tuple>

#include "examples/shop/fake_backends.h"

namespace shop {
namespace {

using namespace std::chrono_literals;
using fanout::web::testing::Fetched;
using Pairs = fanout::web::testing::FetchOptions::Pairs;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// The value of the first input of that name.
std::string input_value(const std::string& html, const std::string& name) {
  const std::string start = "name=\"" + name + "\" value=\"";
  const std::size_t found = html.find(start);
  if (found == std::string::npos) return "(no such input)";
  const std::size_t at = found + start.size();
  return html.substr(at, html.find('"', at) - at);
}

class ShopTest : public ::testing::Test {
 protected:
  ShopTest() { add_site(router_, fakes_.backends()); }

  // As a browser does, this sends back the cookies that it was given.
  Fetched visit(const std::string& target, const Pairs& form = {}, const Pairs& headers = {}) {
    const Pairs cookies(cookies_.begin(), cookies_.end());
    Fetched page = loop_.run([&] {
      return fanout::web::testing::fetch(router_, target,
                                         {.headers = headers, .cookies = cookies, .form = form});
    });
    for (const char* name : {"session", "currency", "order"}) {
      if (!page.cookie(name).empty()) cookies_[name] = page.cookie(name);
    }
    EXPECT_TRUE(page.complete) << target;
    return page;
  }

  void add(const std::string& tea, const std::string& tins) {
    EXPECT_EQ(visit("/products/" + tea, {{"quantity", tins}}).status, 303);
  }

  // The checkout form of `page`, as a buyer would fill it in.
  static Pairs filled_in(const Fetched& page, const std::string& name = "Li <Jie>") {
    return {{"cart", input_value(page.html(), "cart")},
            {"cents", input_value(page.html(), "cents")},
            {"name", name},
            {"address", "1 West Lake"}};
  }

  void let_pass(fanout::Duration time) {
    loop_.run([&] { fanout::sleep(time); });
  }

  int units(const std::string& tea) {
    return loop_.run([&] { return fakes_.store.units_for_sale(tea); });
  }

  FakeBackends fakes_;
  fanout::web::Router router_;
  fanout::Loop loop_{{.virtual_time = true}};
  std::map<std::string, std::string> cookies_;
};

TEST_F(ShopTest, SellsOnceToTheSessionThatOwnsTheCart) {
  add("longjing", "2");
  const Pairs form = filled_in(visit("/checkout"));
  const std::string order(visit("/checkout", form).headers.get("Location"));
  EXPECT_EQ(visit("/checkout", form).headers.get("Location"), order);
  EXPECT_EQ(fakes_.store.cents_taken(), 3700);
  EXPECT_THAT(visit(order).html(), HasSubstr("Thank you, Li &lt;Jie&gt;"));
  EXPECT_THAT(visit("/cart").html(), HasSubstr("It is empty"));
  cookies_.clear();
  EXPECT_EQ(visit(order).status, 404);
}

TEST_F(ShopTest, AMistakeShowsBesideItsFieldAndKeepsWhatWasTyped) {
  for (const char* typed : {"", "two", "-1", "100"}) {
    const Fetched page = visit("/products/assam", {{"quantity", typed}});
    EXPECT_EQ(page.status, 422);
    EXPECT_THAT(page.html(), HasSubstr(R"(id="quantity-error" role="alert">Enter a whole number)"));
    EXPECT_EQ(input_value(page.html(), "quantity"), typed);
  }
  EXPECT_EQ(visit("/products/coffee", {{"quantity", "1"}}).status, 404);

  add("assam", " 3 ");
  const Fetched page = visit("/checkout", filled_in(visit("/checkout"), "  "));
  EXPECT_EQ(page.status, 422);
  EXPECT_THAT(page.html(), AllOf(HasSubstr("name-error"), Not(HasSubstr("address-error"))));
  EXPECT_EQ(input_value(page.html(), "address"), "1 West Lake");
  EXPECT_EQ(fakes_.store.cents_taken(), 0);
}

TEST_F(ShopTest, NamesTheTeaThatIsShortAndLetsTheBuyerTakeFewer) {
  add("assam", "1");
  add("puerh", "4");
  const Fetched refused = visit("/checkout", filled_in(visit("/checkout")));
  EXPECT_THAT(refused.html(), HasSubstr("Of Aged Pu-erh there are 3. Nothing was charged."));
  EXPECT_EQ(input_value(refused.html(), "address"), "1 West Lake");
  EXPECT_EQ(units("assam"), 80);

  visit("/cart", {{"product", "puerh"}, {"quantity", "3"}});
  visit("/cart", {{"product", "assam"}, {"quantity", "1"}, {"remove", "yes"}});
  EXPECT_EQ(visit("/checkout", filled_in(visit("/checkout"))).status, 303);
  EXPECT_EQ(fakes_.store.cents_taken(), 3 * 2640);
}

TEST_F(ShopTest, ACartChangedInAnotherTabIsShownBeforeItIsBought) {
  add("assam", "1");
  const Pairs form = filled_in(visit("/checkout"));
  add("sencha", "1");
  const Fetched again = visit("/checkout", form);
  EXPECT_THAT(again.html(), AllOf(HasSubstr("has changed"), HasSubstr("Spring Sencha")));
  EXPECT_EQ(input_value(again.html(), "address"), "1 West Lake");
  EXPECT_EQ(fakes_.store.cents_taken(), 0);
  EXPECT_EQ(visit("/checkout", filled_in(again)).status, 303);
}

TEST_F(ShopTest, ShowsPricesInTheChosenCurrency) {
  EXPECT_EQ(visit("/currency", {{"currency", "EUR"}, {"back", "/cart"}}).headers.get("Location"),
            "/cart");
  add("assam", "2");
  EXPECT_THAT(visit("/cart").html(), AllOf(HasSubstr("€20.70"), HasSubstr("dollars: $23.00")));

  // Old rates outlive the bank for an hour.
  fakes_.faults["bank"] = Fault::kDown;
  let_pass(10min);
  EXPECT_THAT(visit("/cart").html(), HasSubstr("€20.70"));
  let_pass(2h);
  EXPECT_THAT(visit("/cart").html(), AllOf(HasSubstr("$23.00"), HasSubstr("not available")));
}

TEST_F(ShopTest, OtherSitesCannotPostToItOrBeRedirectedTo) {
  EXPECT_EQ(
      visit("/products/assam", {{"quantity", "1"}}, {{"Sec-Fetch-Site", "cross-site"}}).status,
      403);
  for (const char* back : {"//other.example", "\\other.example", "https://other.example"}) {
    const Fetched page = visit("/currency", {{"currency", "EUR"}, {"back", back}});
    EXPECT_THAT(std::string(page.headers.get("Location")), ::testing::MatchesRegex("/[%a-z].*"));
  }
}

TEST_F(ShopTest, CookiesAreSecureOnlyOverTls) {
  const Pairs form = {{"currency", "EUR"}};
  EXPECT_THAT(std::string(visit("/currency", form).headers.get("Set-Cookie")),
              Not(HasSubstr("Secure")));
  const Fetched page = visit("/currency", form, {{"X-Forwarded-Proto", "https"}});
  EXPECT_THAT(std::string(page.headers.get("Set-Cookie")), HasSubstr("Secure"));
}

TEST_F(ShopTest, AHungRatingDoesNotHoldThePrice) {
  fakes_.faults["GetRating"] = Fault::kHung;
  std::string soon;
  for (const auto& chunk : visit("/products/assam").chunks) {
    if (chunk.time <= 40ms) soon += chunk.bytes;
  }
  EXPECT_THAT(soon, AllOf(HasSubstr("$11.50"), HasSubstr("Add to cart")));
}

TEST_F(ShopTest, SaysSoWhenItCannotKnowWhetherTheBuyerPaid) {
  add("longjing", "2");
  fakes_.faults = {{"Charge", Fault::kReplyLost}, {"Release", Fault::kDown}};
  const Fetched unsure = visit("/checkout", filled_in(visit("/checkout")));
  EXPECT_THAT(unsure.html(), AllOf(HasSubstr("could not confirm"), Not(HasSubstr("Nothing was"))));
  EXPECT_EQ(visit("/checkout", filled_in(unsure)).status, 303);
  EXPECT_EQ(fakes_.store.cents_taken(), 3700);
}

TEST_F(ShopTest, StockComesBackEvenIfItCannotBeReleased) {
  add("longjing", "2");
  fakes_.faults = {{"Charge", Fault::kDown}, {"Release", Fault::kDown}};
  EXPECT_EQ(visit("/checkout", filled_in(visit("/checkout"))).status, 503);
  let_pass(15min);
  EXPECT_EQ(units("longjing"), 42);
}

class FaultyShopTest : public ShopTest,
                       public ::testing::WithParamInterface<std::tuple<std::string, Fault>> {
 protected:
  void break_backend() {
    fakes_.faults[std::get<std::string>(GetParam())] = std::get<Fault>(GetParam());
  }
};

class CheckoutStep : public FaultyShopTest {};

TEST_P(CheckoutStep, TheBuyerIsToldTheTruthAndPaysOnce) {
  add("longjing", "2");
  Pairs form = filled_in(visit("/checkout"));
  break_backend();
  const Fetched first = visit("/checkout", form);
  const bool paid = fakes_.store.cents_taken() > 0;
  EXPECT_EQ(first.status, paid ? 303 : 503);
  EXPECT_EQ(units("longjing"), paid ? 40 : 42);
  if (!paid) {
    EXPECT_EQ(input_value(first.html(), "address"), "1 West Lake");
    form = filled_in(first);
  }

  fakes_.faults.clear();
  const std::string order(visit("/checkout", form).headers.get("Location"));
  EXPECT_THAT(visit(order).html(), HasSubstr("for $37.00 is on its way"));
  EXPECT_THAT(visit("/cart").html(), HasSubstr("It is empty"));
  let_pass(1h);
  EXPECT_EQ(fakes_.store.cents_taken(), 3700);
  EXPECT_EQ(units("longjing"), 40);
}

INSTANTIATE_TEST_SUITE_P(
    Fails, CheckoutStep,
    ::testing::Combine(::testing::Values("GetOrder", "GetCart", "GetPrice", "SaveOrder", "Reserve",
                                         "Charge", "EmptyCart"),
                       ::testing::Values(Fault::kDown, Fault::kHung, Fault::kReplyLost,
                                         Fault::kReplyHung)));

class OneBackend : public FaultyShopTest {};

TEST_P(OneBackend, EachPageIsUsefulOrSaysWhatIsWrong) {
  add("longjing", "2");
  const std::string order(
      visit("/checkout", filled_in(visit("/checkout"))).headers.get("Location"));
  add("longjing", "1");
  cookies_["currency"] = "EUR";
  break_backend();
  let_pass(25h);  // Nothing is cached any more.
  for (const std::string target :
       {"/", "/products/longjing", "/cart", "/checkout", order.c_str()}) {
    const Fetched page = visit(target);
    EXPECT_THAT(page.html(), ::testing::AnyOf(HasSubstr("Dragon Well<"), HasSubstr("We cannot")))
        << target;
    EXPECT_THAT(page.html(), HasSubstr("</footer>")) << target;
    EXPECT_LT(page.chunks.back().time, 5s) << target;
  }
}

INSTANTIATE_TEST_SUITE_P(Fails, OneBackend,
                         ::testing::Combine(::testing::Values("Catalog/", "Pricing/", "Inventory/",
                                                              "Carts/", "Payments/", "Orders/",
                                                              "Reviews/", "Recommendations/",
                                                              "Ads/", "bank"),
                                            ::testing::Values(Fault::kDown, Fault::kHung)));

}  // namespace
}  // namespace shop
