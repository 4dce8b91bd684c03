// The checkout form, and the page of an order. A cart's id becomes that of its order.

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <fanout/proxy/promise.h>
#include <fanout/web/url.h>

#include <string>
#include <vector>

#include "examples/shop/purchase.h"
#include "examples/shop/shop.h"
#include "examples/shop/visitor.h"

namespace shop {
namespace {

using fanout::Proxy;

constexpr const char* kNotCharged =
    "Part of the shop is not answering, so your order was not placed. Nothing was charged. Please "
    "try again in a moment.";
constexpr const char* kUnconfirmed =
    "We could not confirm whether this order is paid. Please send this form again: that is safe, "
    "since you cannot be charged twice for it.";

void show_form(const Shop& shop, Page& page, const Proxy<Cart>& cart, const CheckoutForm& form) {
  auto bill = fanout::async([&] { return shop.bill(*cart); });
  shop.templates().render(page, "checkout.html", {{"cart", cart}, {"bill", bill}, {"form", form}});
}

CheckoutForm read_form(const Request& request) {
  CheckoutForm form;
  form.set_name(std::string(absl::StripAsciiWhitespace(request.form("name"))));
  form.set_address(std::string(absl::StripAsciiWhitespace(request.form("address"))));
  form.set_cart_id(request.form("cart"));
  form.set_cents(request.form("cents"));
  if (form.name().empty()) form.set_name_error("Enter your name.");
  if (form.address().empty()) form.set_address_error("Enter the address to deliver to.");
  return form;
}

// Whether the current visitor has paid for that order. Throws if Orders cannot say.
bool is_paid(const Shop& shop, const std::string& id) {
  auto order = shop.backends().orders.async(orders_rpc::get_order, id);
  if (absl::IsNotFound(order.status())) return false;
  return order->paid() && order->session() == visitor->session;
}

void show_order(const Shop& shop, const Request& request, Page& page, const std::string& id) {
  // The order stands even if this fails. Its page then offers to empty the cart.
  (void)shop.backends().carts.async(carts_rpc::empty_cart, visitor->session, id).ok();
  remember_order(request, page, id);
  page.redirect("/orders/" + fanout::web::url_encode(id));
}

std::string describe_shortage(const Shop& shop, const Bill& bill) {
  std::vector<Proxy<Stock>> stocks;
  for (const Bill::Line& line : bill.lines()) {
    stocks.push_back(
        shop.backends().inventory.async(inventory_rpc::get_stock, line.product().id()));
  }
  std::string text = "We have too few tins for this order. ";
  for (int i = 0; i < bill.lines_size(); ++i) {
    const Bill::Line& line = bill.lines(i);
    if (!stocks[i].ok() || stocks[i]->units() >= line.quantity()) continue;
    absl::StrAppend(&text, "Of ", line.product().name(), " there are ", stocks[i]->units(), ". ");
  }
  return text + "Nothing was charged.";
}

Order make_order(const Cart& cart, const Bill& bill, const CheckoutForm& form) {
  Order order;
  order.set_id(cart.id());
  order.set_session(visitor->session);
  *order.mutable_items() = cart.items();
  order.set_cents(bill.cents());
  order.set_name(form.name());
  order.set_address(form.address());
  return order;
}

// The status to show the form with again, and why. None of that if the order is paid.
struct Verdict {
  bool paid = false;
  int status = 200;
  std::string notice{};
};

Verdict try_to_buy(const Shop& shop, const Proxy<Cart>& cart, const CheckoutForm& form) {
  // The form may have been sent before. Until that is known, "nothing was charged" could be false.
  try {
    if (is_paid(shop, form.cart_id())) return {.paid = true};
  } catch (const fanout::Error&) {
    return {.status = 503, .notice = kUnconfirmed};
  }
  if (!form.name_error().empty() || !form.address_error().empty()) return {.status = 422};

  auto bill = fanout::async([&] { return shop.bill(*cart); });
  if (!bill.ok()) return {.status = 503, .notice = kNotCharged};
  if (cart->items().empty() || cart->id() != form.cart_id() ||
      std::to_string(bill->cents()) != form.cents()) {
    return {.status = 409,
            .notice =
                "Your cart or a price has changed since you opened this page. Nothing was "
                "charged. Please look over the order, and send it again."};
  }
  switch (buy(shop.backends(), make_order(*cart, *bill, form))) {
    case Purchase::kPaid:
      return {.paid = true};
    case Purchase::kTooFewInStock:
      return {.status = 409, .notice = describe_shortage(shop, *bill)};
    case Purchase::kNotCharged:
      return {.status = 503, .notice = kNotCharged};
    case Purchase::kUnknown:
      break;
  }
  return {.status = 503, .notice = kUnconfirmed};
}

}  // namespace

void checkout_page(const Shop& shop, const Request& /*request*/, Page& page) {
  auto cart = shop.cart();
  if (cart->items().empty()) return page.redirect("/cart");
  show_form(shop, page, cart, CheckoutForm());
}

// A POST runs to its end even if the browser goes away, so no order is left between two steps.
void place_order(const Shop& shop, const Request& request, Page& page) {
  CheckoutForm form = read_form(request);
  auto cart = shop.cart();
  const Verdict verdict = try_to_buy(shop, cart, form);
  if (verdict.paid) return show_order(shop, request, page, form.cart_id());
  page.status(verdict.status);
  form.set_notice(verdict.notice);
  show_form(shop, page, cart, form);
}

void order_page(const Shop& shop, const Request& request, Page& page) {
  auto order = shop.backends().orders.async(orders_rpc::get_order, request.param("id"));
  auto cart = shop.cart();
  if (absl::IsNotFound(order.status()) || order->session() != visitor->session) {
    throw fanout::web::HttpError(404);
  }
  shop.templates().render(page, "order.html", {{"cart", cart}, {"order", order}});
}

}  // namespace shop
