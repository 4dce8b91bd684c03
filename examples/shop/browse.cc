// The pages that show teas.

#include "examples/shop/shop.h"

namespace shop {

void home_page(const Shop& shop, const Request& /*request*/, Page& page) {
  shop.templates().render(page, "home.html", {{"cart", shop.cart()}, {"teas", shop.catalogue()}});
}

void product_page(const Shop& shop, const Request& request, Page& page) {
  QuantityForm form;
  form.set_product_id(request.param("id"));
  form.set_quantity("1");
  render_product(shop, request, page, form);
}

void render_product(const Shop& shop, const Request& request, Page& page,
                    const QuantityForm& form) {
  const Backends& backends = shop.backends();
  const std::string& id = form.product_id();
  auto tea = shop.product(id);
  auto cart = shop.cart();
  auto stock = backends.inventory.async(inventory_rpc::get_stock, id);
  auto rating = backends.reviews.async(reviews_rpc::get_rating, id);
  auto related = backends.recommendations.async(recommendations_rpc::get_related, id);

  // The first write fixes the status, so the one wait that can change it comes before.
  if (absl::IsNotFound(tea.status())) throw fanout::web::HttpError(404);
  render_for(shop, request, page, "product.html", "add",
             {{"cart", cart},
              {"tea", *tea},
              {"stock", stock},
              {"rating", rating},
              {"related", related},
              {"form", form}});
}

}  // namespace shop
