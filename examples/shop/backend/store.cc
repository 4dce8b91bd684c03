#include "examples/shop/backend/store.h"

#include <fanout/loop/error.h>

#include <algorithm>
#include <chrono>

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

constexpr auto kHoldTime = std::chrono::minutes(15);

template <typename Message>
const Message& look_up(const std::map<std::string, Message>& table, const std::string& id) {
  const auto found = table.find(id);
  if (found == table.end()) throw fanout::Error(absl::NotFoundError("there is no such id"));
  return found->second;
}

[[noreturn]] void refuse(const std::string& why) {
  throw fanout::Error(absl::FailedPreconditionError(why));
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

Products Store::list_products(const Nothing& /*request*/) {
  Products products;
  for (const auto& [id, product] : products_) *products.add_items() = product;
  return products;
}

Price Store::get_price(const Id& sku) { return look_up(prices_, sku.id()); }

Rating Store::get_rating(const Id& id) { return look_up(ratings_, id.id()); }

Ids Store::get_related(const Id& id) {
  Ids related;
  for (auto next = products_.upper_bound(id.id()); related.ids_size() < 4; ++next) {
    if (next == products_.end()) next = products_.begin();
    related.add_ids(next->first);
  }
  return related;
}

Ad Store::get_ad(const Nothing& /*request*/) {
  Ad ad;
  ad.set_text("Just landed: this spring's first Dragon Well");
  ad.set_url("/products/longjing");
  return ad;
}

int Store::units_for_sale(const std::string& product_id) const {
  int units = look_up(stock_, product_id).units();
  for (const auto& [order_id, hold] : holds_) {
    if (!is_held(order_id)) continue;
    for (const Item& item : hold.order.items()) {
      if (item.product_id() == product_id) units -= item.quantity();
    }
  }
  return units;
}

bool Store::is_held(const std::string& order_id) const {
  const auto found = holds_.find(order_id);
  if (found == holds_.end()) return false;
  return payments_.contains(order_id) || fanout::now() < found->second.until;
}

Stock Store::get_stock(const Id& id) {
  Stock stock;
  stock.set_units(units_for_sale(id.id()));
  return stock;
}

Nothing Store::reserve(const Order& order) {
  if (is_held(order.id())) return {};
  for (const Item& item : order.items()) {
    if (units_for_sale(item.product_id()) < item.quantity())
      refuse("too few of " + item.product_id());
  }
  holds_[order.id()] = {order, fanout::now() + kHoldTime};
  return {};
}

PaymentState Store::release(const Id& order_id) {
  PaymentState state;
  state.set_paid(payments_.contains(order_id.id()));
  if (!state.paid()) holds_.erase(order_id.id());
  return state;
}

Cart Store::get_cart(const Id& session) {
  const auto found = carts_.find(session.id());
  return found == carts_.end() ? Cart() : found->second;
}

Nothing Store::add_item(const CartChange& change) {
  Cart& cart = carts_[change.session()];
  const auto found = find_item(cart, change.product_id());
  CartChange sum = change;
  if (found != cart.mutable_items()->end()) sum.set_quantity(found->quantity() + change.quantity());
  return set_quantity(sum);
}

Nothing Store::set_quantity(const CartChange& change) {
  look_up(products_, change.product_id());
  Cart& cart = carts_[change.session()];
  cart.set_id(std::to_string(++last_cart_id_));
  const auto found = find_item(cart, change.product_id());
  const bool is_new = found == cart.mutable_items()->end();
  if (change.quantity() == 0) {
    if (!is_new) cart.mutable_items()->erase(found);
    return {};
  }
  Item& item = is_new ? *cart.add_items() : *found;
  item.set_product_id(change.product_id());
  item.set_quantity(change.quantity());
  return {};
}

Nothing Store::empty_cart(const CartVersion& version) {
  if (carts_[version.session()].id() == version.cart_id()) carts_.erase(version.session());
  return {};
}

Nothing Store::charge(const Payment& payment) {
  if (!is_held(payment.order_id())) refuse("the order's stock is not held");
  payments_.try_emplace(payment.order_id(), payment.cents());
  return {};
}

std::int64_t Store::cents_taken() const {
  std::int64_t sum = 0;
  for (const auto& [order_id, cents] : payments_) sum += cents;
  return sum;
}

Nothing Store::save_order(const Order& order) {
  if (!payments_.contains(order.id())) orders_[order.id()] = order;
  return {};
}

Order Store::get_order(const Id& id) {
  Order order = look_up(orders_, id.id());
  order.set_paid(payments_.contains(id.id()));
  return order;
}

Rates todays_rates() {
  Rates rates;
  const auto add = [&](const char* code, const char* symbol, int decimals, double per_dollar) {
    Currency& currency = *rates.add_currencies();
    currency.set_code(code);
    currency.set_symbol(symbol);
    currency.set_decimals(decimals);
    currency.set_per_dollar(per_dollar);
  };
  add("EUR", "€", 2, 0.9);
  add("GBP", "£", 2, 0.8);
  add("JPY", "¥", 0, 150);
  return rates;
}

}  // namespace shop
