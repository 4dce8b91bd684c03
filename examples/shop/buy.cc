#include <absl/strings/numbers.h>
#include <fanout/web/url.h>

#include <chrono>
#include <functional>
#include <vector>

#include "examples/shop/site.h"
#include "examples/shop/views.h"
#include "shop.fanout.h"

// The session cookie is SameSite=Lax, so another site cannot post these forms with it.
namespace shop {
namespace {

using fanout::Proxy;
using fanout::web::HttpError;
using fanout::web::Page;
using fanout::web::Request;
using Items = google::protobuf::RepeatedPtrField<Item>;

struct Line {
  int quantity;
  Proxy<Product> product;
  Proxy<Price> price;

  [[nodiscard]] std::int64_t cents() const { return quantity * price->cents(); }
};

// Starts two calls for each item, and waits for none.
std::vector<Line> look_up(const Backends& backends, const Items& items) {
  std::vector<Line> lines;
  for (const Item& item : items) {
    auto product = backends.catalog.async(catalog_rpc::get_product, item.product_id());
    lines.push_back({item.quantity(), product,
                     backends.pricing.async(pricing_rpc::get_price, product.then(&Product::sku))});
  }
  return lines;
}

std::int64_t total(const std::vector<Line>& lines) {
  std::int64_t cents = 0;
  for (const Line& line : lines) cents += line.cents();
  return cents;
}

void write_lines(Page& page, const std::vector<Line>& lines, bool editable) {
  page.html("<table>");
  for (const Line& line : lines) {
    page.html("<tr><td>");
    write_picture(page, line.product);
    page.html("<td>{} × <a href='/products/{}'>{}</a><td>", line.quantity, line.product->id(),
              line.product->name());
    if (editable) {
      page.html(
          "<form method='post' action='/cart/remove'>"
          "<button class='plain' name='product' value='{}'>Remove</button></form>",
          line.product->id());
    }
    page.html("<td class='amount'>{}", money(line.cents()));
  }
  page.html("<tr><th colspan='3'>Total<th class='amount'>{}</table>", money(total(lines)));
}

void cart_page(const Backends& backends, const Request& request, Page& page) {
  auto cart = backends.carts.async(carts_rpc::get_cart, request.cookie("session"));
  auto header = open_page(page, "Your cart", cart);
  page.html("<h1>Your cart</h1>");
  if (!request.query("short").empty()) {
    page.html("<p class='notice'>We have too few of one of these. Nothing was charged.</p>");
  }
  if (cart->items().empty()) {
    page.html("<p class='lead'>It is empty. <a href='/'>Find a tea</a></p>");
  } else {
    write_lines(page, look_up(backends, cart->items()), /*editable=*/true);
    page.html("<p class='amount'><a class='button' href='/checkout'>Check out</a></p>");
  }
  close_page(page);
}

void add_to_cart(const Backends& backends, const Request& request, Page& page) {
  int quantity = 0;
  if (!absl::SimpleAtoi(request.form("quantity"), &quantity) || quantity < 1 || quantity > 99) {
    throw HttpError(400, "The quantity must be from 1 to 99.");
  }
  std::string session = request.cookie("session");
  if (session.empty()) session = fanout::web::random_token();
  auto added =
      backends.carts.async(carts_rpc::add_item, session, request.form("product"), quantity);
  if (absl::IsNotFound(added.status())) throw HttpError(404);
  added.wait();
  page.cookie("session", session, {.max_age = std::chrono::days(30)});
  page.redirect("/cart");
}

void remove_from_cart(const Backends& backends, const Request& request, Page& page) {
  backends.carts.async(carts_rpc::remove_item, request.cookie("session"), request.form("product"))
      .wait();
  page.redirect("/cart");
}

void checkout_page(const Backends& backends, const Request& request, Page& page) {
  auto cart = backends.carts.async(carts_rpc::get_cart, request.cookie("session"));
  if (cart->items().empty()) return page.redirect("/cart");
  auto header = open_page(page, "Checkout", cart);
  page.html(R"(<h1>Checkout</h1><div class="split"><form method="post" action="/checkout">
<p class="lead">Where shall we send it?</p><input type="hidden" name="cart" value="{}">
<label>Name <input name="name" autocomplete="name" required></label>
<label>Address <input name="address" autocomplete="street-address" required></label>
<button>Place order</button></form>)",
            cart->id());
  write_lines(page, look_up(backends, cart->items()), /*editable=*/false);
  page.html("</div>");
  close_page(page);
}

// A POST runs to its end even if the browser goes away, so no order is left between two steps.
void place_order(const Backends& backends, const Request& request, Page& page) {
  const std::string session = request.cookie("session");
  const std::string id = request.form("cart");
  if (request.form("name").empty() || request.form("address").empty()) {
    throw HttpError(400, "An order needs a name and an address.");
  }
  auto cart = backends.carts.async(carts_rpc::get_cart, session);
  // The form was sent twice, or the cart has changed since the buyer saw it.
  if (cart->items().empty() || cart->id() != id) {
    const bool placed = backends.orders.async(orders_rpc::get_order, id).ok();
    return page.redirect(placed ? "/orders/" + fanout::web::url_encode(id) : "/cart");
  }
  const std::int64_t cents = total(look_up(backends, cart->items()));

  auto reserved = backends.inventory.async(inventory_rpc::reserve, *cart);
  if (absl::IsFailedPrecondition(reserved.status())) return page.redirect("/cart?short=1");
  reserved.wait();
  backends.payments.async(payments_rpc::charge, id, cents).wait();
  backends.orders
      .async(orders_rpc::place_order, id, session, cart->items(), cents, request.form("name"),
             request.form("address"))
      .wait();
  backends.carts.async(carts_rpc::empty_cart, session).wait();
  page.redirect("/orders/" + id);
}

void order_page(const Backends& backends, const Request& request, Page& page) {
  const std::string session = request.cookie("session");
  auto order = backends.orders.async(orders_rpc::get_order, request.param("id"));
  auto cart = backends.carts.async(carts_rpc::get_cart, session);
  if (absl::IsNotFound(order.status()) || order->session() != session) throw HttpError(404);
  auto header = open_page(page, "Thank you", cart);
  page.html("<h1>Thank you, {}</h1><p class='lead'>Order {} for {} is on its way to {}.</p>",
            order->name(), order->id(), money(order->cents()), order->address());
  write_lines(page, look_up(backends, order->items()), /*editable=*/false);
  close_page(page);
}

}  // namespace

void add_buying(fanout::web::Router& router, const Backends& backends) {
  router.get("/cart", std::bind_front(cart_page, backends));
  router.post("/cart", std::bind_front(add_to_cart, backends));
  router.post("/cart/remove", std::bind_front(remove_from_cart, backends));
  router.get("/checkout", std::bind_front(checkout_page, backends));
  router.post("/checkout", std::bind_front(place_order, backends));
  router.get("/orders/{id}", std::bind_front(order_page, backends));
}

}  // namespace shop
