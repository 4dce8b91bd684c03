#include <fanout/proxy/promise.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <vector>

#include "examples/shop/site.h"
#include "examples/shop/views.h"
#include "shop.fanout.h"

namespace shop {
namespace {

using namespace std::chrono_literals;
using fanout::Proxy;
using fanout::Task;
using fanout::web::HttpError;
using fanout::web::Page;
using fanout::web::Request;

// How long a page waits for what it can do without.
constexpr auto kOptional = 500ms;

Task<void> defer_ad(Page& page, Proxy<Ad> ad) {
  return page.defer({.placeholder = "<p class='ad'></p>",
                     .timeout = kOptional,
                     .fallback = "<p class='ad'>Every tin holds 100 g, about forty cups.</p>"},
                    [ad = std::move(ad)](Page& part) {
                      part.html("<a class='ad' href='{}'>{} →</a>", ad->url(), ad->text());
                    });
}

void home(const Backends& backends, const Request& request, Page& page) {
  auto products = backends.catalog.async(catalog_rpc::list_products);
  auto cart = backends.carts.async(carts_rpc::get_cart, request.cookie("session"));

  auto header = open_page(page, "Loose-leaf tea", cart);
  page.html(
      "<h1>Tea worth slowing down for</h1><p class='lead'>Eight loose-leaf teas from small "
      "gardens, chosen each season and packed by hand.</p>");
  auto ad = defer_ad(page, backends.ads.async(ads_rpc::get_ad));

  std::vector<Proxy<Price>> prices;
  for (const Product& product : products->items()) {
    prices.push_back(backends.pricing.async(pricing_rpc::get_price, product.sku()));
  }
  page.html("<div class='grid'>");
  for (int i = 0; i < products->items_size(); ++i) {
    write_card(page, products->items(i), money(prices[i]->cents()));
  }
  page.html("</div>");
  close_page(page);
}

void write_offer(Page& page, const Product& product, const Proxy<Rating>& rating,
                 const Proxy<Price>& price, const Proxy<Stock>& stock) {
  page.html("<div class='split'>");
  write_picture(page, product);
  page.html("<div><small>{}</small><h1>{}</h1>", product.origin(), product.name());
  if (rating.ok()) {
    page.html("<span class='stars'>★ {}</span> <small>from {} reviews</small>", rating->stars(),
              rating->count());
  }
  page.html("<p>{}</p>", product.description());
  page.html(R"(<p class="price">{} <small>for 100 g</small></p>
<form method="post" action="/cart"><input type="hidden" name="product" value="{}">
<input type="number" name="quantity" value="1" min="1" max="99" aria-label="Quantity">
<button disabled?={}>Add to cart</button></form><p class="soft">{} in stock</p></div></div>)",
            money(price->cents()), product.id(), stock->units() == 0, stock->units());
}

// Eleven calls in two round trips.
void product_page(const Backends& backends, const Request& request, Page& page) {
  const std::string& id = request.param("id");
  auto product = backends.catalog.async(catalog_rpc::get_product, id);
  auto stock = backends.inventory.async(inventory_rpc::get_stock, id);
  auto rating = backends.reviews.async(reviews_rpc::get_rating, id);
  auto cart = backends.carts.async(carts_rpc::get_cart, request.cookie("session"));
  auto ad = backends.ads.async(ads_rpc::get_ad);
  auto related = backends.recommendations.async(recommendations_rpc::get_related, id);
  // These are sent the moment that what they need has come.
  auto price = backends.pricing.async(pricing_rpc::get_price, product.then(&Product::sku));
  auto others = related.then([&backends](const Ids& ids) {
    std::vector<Proxy<Product>> products;
    for (const std::string& other : ids.ids()) {
      products.push_back(backends.catalog.async(catalog_rpc::get_product, other));
    }
    return products;
  });

  if (absl::IsNotFound(product.status())) {
    std::ignore = std::tuple(stock.ok(), rating.ok());  // They fail too, and that is no news.
    throw HttpError(404);
  }
  auto header = open_page(page, product->name(), cart);
  auto offer = page.section([&](Page& part) { write_offer(part, product, rating, price, stock); });
  auto banner = defer_ad(page, ad);
  page.html("<h2>You may also like</h2>");
  auto suggestions =
      page.defer({.placeholder = "<div class='waiting'></div>",
                  .timeout = kOptional,
                  .fallback = "<p>No suggestions just now: <a href='/'>see all our teas</a>.</p>"},
                 [&](Page& part) {
                   part.html("<div class='grid'>");
                   for (const Proxy<Product>& other : *others) write_card(part, other, "");
                   part.html("</div>");
                 });
  close_page(page);
}

void error_page(const Request& /*request*/, Page& page, int status) {
  auto header = open_page(page, "Sorry", fanout::settled(Cart()));
  page.html("<h1>{}</h1><p class='lead'>Error {}. <a href='/'>Back to the teas</a></p>",
            status == 404 ? "We have no such page" : "That did not work", status);
  close_page(page);
}

}  // namespace

void add_browsing(fanout::web::Router& router, const Backends& backends) {
  router.use([](const Request& /*request*/, Page& page, fanout::web::Next next) {
    page.header(
        "Content-Security-Policy",
        "default-src 'self'; img-src 'self' data:; script-src 'nonce-" + page.nonce() + "'");
    page.header("Cache-Control", "private, no-cache");
    next();
  });
  router.get("/", std::bind_front(home, backends));
  router.get("/products/{id}", std::bind_front(product_page, backends));
  // Under Bazel each file is a link, and files() follows none out of its folder.
  router.files("/static",
               std::filesystem::canonical("examples/shop/static/shop.css").parent_path());
  router.on_error(error_page);
}

}  // namespace shop
