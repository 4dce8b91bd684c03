#include "examples/shop/site.h"
#include "shop.fanout.h"
#include "tests/tracing/fixture.h"

namespace fanout::test {
namespace {

using namespace shop;

class TracedShop : public LoopTest {
 protected:
  TracedShop() {
    Products products;
    Ids related;
    for (int i = 0; i < 8; ++i) products.add_items();
    for (const char* id : {"a", "b", "c", "d"}) related.add_ids(id);
    answer(catalog_rpc::list_products, products);
    answer(recommendations_rpc::get_related, related);
    answer(catalog_rpc::get_product);
    answer(inventory_rpc::get_stock);
    answer(reviews_rpc::get_rating);
    answer(carts_rpc::get_cart);
    answer(ads_rpc::get_ad);
    answer(pricing_rpc::get_price);
    const Service& all = all_;
    add_browsing(router_, {all, all, all, all, all, all, all, all, all});
    router_.trace(log_);
  }

  template <class M>
  void answer(const M& method, typename M::Reply reply = {}) {
    all_.on(method, [reply](const typename M::Request&) { return sleep(20ms), reply; });
  }

  Trace trace_of(std::string_view target) {
    EXPECT_EQ(fetch(router_, target).status, 200);
    return *log_->recent().at(0);
  }

 private:
  FakeService all_;
  const std::shared_ptr<web::TraceLog> log_ = std::make_shared<web::TraceLog>();
  web::Router router_;
};

TEST_F(TracedShop, ProductPageHasACriticalPathOfTwoCallsAndNoneInTurn) {
  const Trace trace = trace_of("/products/longjing");
  EXPECT_THAT(trace.attempts, SizeIs(11));
  EXPECT_EQ(trace.duration(), 40ms);
  EXPECT_THAT(critical_path(trace), SizeIs(2)) << to_text(trace);
  for (const Finding& finding : findings(trace))
    EXPECT_EQ(finding.kind, Finding::Kind::kBatchable) << finding.message;
}

TEST_F(TracedShop, HomePageIsFlaggedForAskingEachProductsPrice) {
  EXPECT_THAT(
      to_text(trace_of("/")),
      ::testing::ContainsRegex("examples/shop/browse.cc:[0-9]+: 8 calls to Pricing/GetPrice"));
}

}  // namespace
}  // namespace fanout::test
