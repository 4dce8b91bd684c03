#include "examples/shop/shop.h"

#include <absl/strings/str_format.h>
#include <fanout/proxy/promise.h>

#include <chrono>
#include <cstdint>
#include <vector>

#include "examples/shop/visitor.h"

namespace shop {
namespace {

using namespace std::chrono_literals;
using fanout::Proxy;

// A backend that hangs then costs a visitor two seconds, and not the request's thirty.
Backends with_timeouts(Backends backends) {
  for (fanout::Service* service :
       {&backends.catalog, &backends.pricing, &backends.inventory, &backends.carts,
        &backends.orders, &backends.reviews, &backends.recommendations, &backends.ads}) {
    *service = service->with({.timeout = 2s});
  }
  backends.payments = backends.payments.with({.timeout = 10s});
  backends.bank = backends.bank.with({.timeout = 2s});
  return backends;
}

Currency dollars() {
  Currency currency;
  currency.set_code("USD");
  currency.set_symbol("$");
  currency.set_decimals(2);
  currency.set_per_dollar(1);
  return currency;
}

std::string format_money(std::int64_t cents, const Currency& currency) {
  const double amount = static_cast<double>(cents) / 100 * currency.per_dollar();
  return absl::StrFormat("%s%.*f", currency.symbol(), currency.decimals(), amount);
}

}  // namespace

// Stale values outlive a backend that is down, so the shop goes on showing its teas and rates.
Shop::Shop(const Backends& backends, const SiteOptions& options)
    : backends_(with_timeouts(backends)),
      catalogue_(
          {.ttl = 30s, .stale = 24h, .name = "catalogue"},
          [catalog = backends_.catalog] { return catalog.async(catalog_rpc::list_products); }),
      rates_({.ttl = 1min, .stale = 1h, .name = "rates"},
             [bank = backends_.bank] { return bank.get<Rates>("/rates"); }) {
  add_template_functions();
  templates_.load(options.folder + "/templates", {.reload = options.reload});
}

// A template calls these as it renders, and does not stop at one that has yet to answer.
void Shop::add_template_functions() {
  templates_.function("product", [this](const std::string& id) { return product(id); });
  templates_.function("price", [this](const std::string& sku) {
    return backends_.pricing.async(pricing_rpc::get_price, sku);
  });
  templates_.function("ad", [this] { return backends_.ads.async(ads_rpc::get_ad); });
  templates_.function("rates", [this] { return rates_.get(); });
  templates_.function("currency", [] { return visitor->currency; });
  templates_.function("return_path", [] { return visitor->return_path; });
  templates_.function("last_order", [] { return visitor->last_order; });
  templates_.function("tins", [](const Cart& cart) {
    int tins = 0;
    for (const Item& item : cart.items()) tins += item.quantity();
    return tins;
  });
  templates_.function("dollars", [](std::int64_t cents) { return format_money(cents, dollars()); });
  templates_.function("money", [](std::int64_t cents) {
    return visitor->currency.then(
        [cents](const Currency& currency) { return format_money(cents, currency); });
  });
}

Proxy<Product> Shop::product(const std::string& id) const {
  return catalogue().then([id](const Products& products) {
    for (const Product& product : products.items()) {
      if (product.id() == id) return product;
    }
    throw fanout::Error(absl::NotFoundError("the catalogue has no such product"));
  });
}

Proxy<Cart> Shop::cart() const {
  if (visitor->session.empty()) return fanout::settled(Cart());
  return backends_.carts.async(carts_rpc::get_cart, visitor->session);
}

Proxy<Currency> Shop::currency(const std::string& code) const {
  if (code.empty() || code == "USD") return fanout::settled(dollars());
  const auto pick = [code](const Rates& rates) {
    for (const Currency& currency : rates.currencies()) {
      if (currency.code() == code) return currency;
    }
    return dollars();
  };
  return rates_.get().timeout(500ms).then(pick).or_else(
      [](const absl::Status& /*failure*/) { return dollars(); });
}

Bill Shop::bill(const Cart& cart) const {
  // Start every call, and only then use the results.
  std::vector<Proxy<Product>> products;
  std::vector<Proxy<Price>> prices;
  for (const Item& item : cart.items()) {
    products.push_back(product(item.product_id()));
    prices.push_back(
        backends_.pricing.async(pricing_rpc::get_price, products.back().then(&Product::sku)));
  }
  Bill bill;
  for (int i = 0; i < cart.items_size(); ++i) {
    Bill::Line& line = *bill.add_lines();
    *line.mutable_product() = *products[i];
    line.set_quantity(cart.items(i).quantity());
    line.set_cents(line.quantity() * prices[i]->cents());
    bill.set_cents(bill.cents() + line.cents());
  }
  return bill;
}

void render_for(const Shop& shop, const Request& request, Page& page, std::string_view name,
                std::string_view block, fanout::web::Fields values) {
  if (is_from_htmx(request)) {
    shop.templates().render_block(page, name, block, values);
    shop.templates().render_block(page, name, "count", values);
  } else {
    shop.templates().render(page, name, values);
  }
}

}  // namespace shop
