// The cart. Each form works as a plain POST, and in place when htmx sends it.

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>

#include <optional>

#include "examples/shop/shop.h"
#include "examples/shop/visitor.h"

namespace shop {
namespace {

constexpr int kMostTins = 99;

// The quantity that was typed, or nothing, and then the form says what is wrong with it.
std::optional<int> read_quantity(QuantityForm& form, Page& page, int least) {
  int quantity = 0;
  if (absl::SimpleAtoi(form.quantity(), &quantity) && quantity >= least && quantity <= kMostTins) {
    return quantity;
  }
  page.status(422);
  form.set_error(absl::StrCat("Enter a whole number from ", least, " to ", kMostTins, "."));
  return std::nullopt;
}

// Waits for a change of the cart, and notes in the form how it went.
void note_outcome(const fanout::Proxy<Nothing>& change, QuantityForm& form, Page& page) {
  if (absl::IsNotFound(change.status())) throw fanout::web::HttpError(404);
  form.set_done(change.ok());
  if (form.done()) return;
  page.status(503);
  // A write that timed out may have happened all the same.
  form.set_error(
      "We could not confirm this change. Please look at your cart before you try again.");
}

void render_cart(const Shop& shop, const Request& request, Page& page, const QuantityForm& form) {
  auto cart = shop.cart();
  auto bill = fanout::async([&] { return shop.bill(*cart); });
  render_for(shop, request, page, "cart.html", "contents",
             {{"cart", cart}, {"bill", bill}, {"form", form}});
}

}  // namespace

void cart_page(const Shop& shop, const Request& request, Page& page) {
  render_cart(shop, request, page, QuantityForm());
}

void add_to_cart(const Shop& shop, const Request& request, Page& page) {
  QuantityForm form;
  form.set_product_id(request.param("id"));
  form.set_quantity(request.form("quantity"));
  if (const auto quantity = read_quantity(form, page, 1)) {
    start_session(request, page);
    note_outcome(shop.backends().carts.async(carts_rpc::add_item, visitor->session,
                                             form.product_id(), *quantity),
                 form, page);
  }
  if (form.done() && !is_from_htmx(request)) return page.redirect("/cart");
  render_product(shop, request, page, form);
}

void change_quantity(const Shop& shop, const Request& request, Page& page) {
  QuantityForm form;
  form.set_product_id(request.form("product"));
  form.set_quantity(request.form("remove").empty() ? request.form("quantity") : "0");
  if (const auto quantity = read_quantity(form, page, 0)) {
    start_session(request, page);
    note_outcome(shop.backends().carts.async(carts_rpc::set_quantity, visitor->session,
                                             form.product_id(), *quantity),
                 form, page);
  }
  if (form.done() && !is_from_htmx(request)) return page.redirect("/cart");
  render_cart(shop, request, page, form);
}

}  // namespace shop
