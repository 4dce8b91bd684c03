#include "examples/shop/backend/store.h"

#include <algorithm>

namespace shop {
namespace {

struct Tea {
  const char* id;
  const char* name;
  const char* origin;
  const char* colour;
  int cents;
  int units;
  double stars;
  const char* description;
};

constexpr Tea kTeas[] = {
    {"assam", "Golden Assam", "Brahmaputra valley, India", "#b4632a", 1150, 80, 4.5,
     "Malty and full, with enough backbone for milk. The one to reach for before eight."},
    {"earl-grey", "Earl Grey", "Uva, Sri Lanka", "#4b5d8c", 980, 120, 4.4,
     "High-grown black tea scented with cold-pressed bergamot, and nothing else."},
    {"jasmine", "Jasmine Pearls", "Fujian, China", "#7fa39a", 1790, 35, 4.8,
     "Young green leaves, rolled small and rested five nights among fresh blossom."},
    {"longjing", "Dragon Well", "Hangzhou, China", "#5d8a4a", 1850, 42, 4.9,
     "Flat, pan-fired leaves picked before the spring rains. Sweet and clear, with a finish of "
     "roasted chestnut. Steep for two minutes at 80 °C; it gives three good cups."},
    {"oolong", "High Mountain Oolong", "Alishan, Taiwan", "#2f6f6a", 2200, 18, 4.7,
     "Creamy and floral, from gardens above the clouds. Opens slowly over five steepings."},
    {"puerh", "Aged Pu-erh", "Yunnan, China", "#5a3a30", 2640, 3, 4.6,
     "Eight years in the cellar have made it dark, smooth and earthy."},
    {"rooibos", "Rooibos & Vanilla", "Cederberg, South Africa", "#b8453a", 890, 64, 4.3,
     "Round, sweet and free of caffeine. Cannot be steeped too long."},
    {"sencha", "Spring Sencha", "Shizuoka, Japan", "#8fa83e", 1420, 56, 4.6,
     "Steamed needles that brew bright green, grassy and savoury."},
};

template <typename Message>
grpc::Status look_up(const std::map<std::string, Message>& table, const Id& id, Message& result) {
  const auto found = table.find(id.id());
  if (found == table.end())
    return {grpc::NOT_FOUND, "no such " + std::string(result.GetTypeName())};
  result = found->second;
  return grpc::Status::OK;
}

auto find_item(Cart& cart, const std::string& product_id) {
  return std::ranges::find(*cart.mutable_items(), product_id, &Item::product_id);
}

}  // namespace

Store::Store() {
  for (const Tea& tea : kTeas) {
    Product& product = products_[tea.id];
    product.set_id(tea.id);
    product.set_sku("TEA-" + std::to_string(100 + products_.size()));
    product.set_name(tea.name);
    product.set_origin(tea.origin);
    product.set_description(tea.description);
    product.set_colour(tea.colour);
    prices_[product.sku()].set_cents(tea.cents);
    stock_[tea.id].set_units(tea.units);
    ratings_[tea.id].set_stars(tea.stars);
    ratings_[tea.id].set_count(17 + (3 * tea.units));
  }
}

grpc::Status Store::list_products(const Nothing& /*request*/, Products& products) {
  for (const auto& [id, product] : products_) *products.add_items() = product;
  return grpc::Status::OK;
}

grpc::Status Store::get_product(const Id& id, Product& product) {
  return look_up(products_, id, product);
}

grpc::Status Store::get_price(const Id& sku, Price& price) { return look_up(prices_, sku, price); }

grpc::Status Store::get_stock(const Id& id, Stock& stock) { return look_up(stock_, id, stock); }

grpc::Status Store::reserve(const Cart& cart, Nothing& /*reply*/) {
  if (reserved_.contains(cart.id())) return grpc::Status::OK;
  for (const Item& item : cart.items()) {
    if (stock_[item.product_id()].units() < item.quantity()) {
      return {grpc::FAILED_PRECONDITION, "too few of " + item.product_id()};
    }
  }
  for (const Item& item : cart.items()) {
    Stock& stock = stock_[item.product_id()];
    stock.set_units(stock.units() - item.quantity());
  }
  reserved_.insert(cart.id());
  return grpc::Status::OK;
}

grpc::Status Store::get_rating(const Id& id, Rating& rating) {
  return look_up(ratings_, id, rating);
}

grpc::Status Store::get_related(const Id& id, Ids& related) {
  for (auto next = products_.upper_bound(id.id()); related.ids_size() < 4; ++next) {
    if (next == products_.end()) next = products_.begin();
    related.add_ids(next->first);
  }
  return grpc::Status::OK;
}

grpc::Status Store::get_ad(const Nothing& /*request*/, Ad& ad) {
  ad.set_text("Just landed: this spring's first Dragon Well");
  ad.set_url("/products/longjing");
  return grpc::Status::OK;
}

grpc::Status Store::get_cart(const Id& session, Cart& cart) {
  if (carts_.contains(session.id())) cart = carts_[session.id()];
  return grpc::Status::OK;
}

Cart& Store::change_cart(const std::string& session) {
  Cart& cart = carts_[session];
  cart.set_id(std::to_string(++last_cart_id_));
  return cart;
}

grpc::Status Store::add_item(const CartChange& change, Nothing& /*reply*/) {
  if (!products_.contains(change.product_id())) return {grpc::NOT_FOUND, "no such product"};
  Cart& cart = change_cart(change.session());
  const auto found = find_item(cart, change.product_id());
  Item& item = found == cart.mutable_items()->end() ? *cart.add_items() : *found;
  item.set_product_id(change.product_id());
  item.set_quantity(item.quantity() + change.quantity());
  return grpc::Status::OK;
}

grpc::Status Store::remove_item(const CartChange& change, Nothing& /*reply*/) {
  Cart& cart = change_cart(change.session());
  const auto found = find_item(cart, change.product_id());
  if (found != cart.mutable_items()->end()) cart.mutable_items()->erase(found);
  return grpc::Status::OK;
}

grpc::Status Store::empty_cart(const Id& session, Nothing& /*reply*/) {
  carts_.erase(session.id());
  return grpc::Status::OK;
}

grpc::Status Store::charge(const Payment& payment, Nothing& /*reply*/) {
  paid_.insert(payment.order_id());
  return grpc::Status::OK;
}

grpc::Status Store::place_order(const Order& order, Nothing& /*reply*/) {
  if (!paid_.contains(order.id())) return {grpc::FAILED_PRECONDITION, "the order is not paid"};
  orders_.try_emplace(order.id(), order);
  return grpc::Status::OK;
}

grpc::Status Store::get_order(const Id& id, Order& order) { return look_up(orders_, id, order); }

}  // namespace shop
