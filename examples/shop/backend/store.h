#pragma once

#include <fanout/loop/clock.h>

#include <cstdint>
#include <map>
#include <string>

#include "shop.fanout.h"

namespace shop {

// The shop's data, with a function for each method of shop.proto. Each fails by throwing
// fanout::Error. The real backend and the fakes of the tests both serve it. Not thread-safe.
class Store {
 public:
  Store();

  Products list_products(const Nothing& request);
  Price get_price(const Id& sku);
  Rating get_rating(const Id& id);
  Ids get_related(const Id& id);
  Ad get_ad(const Nothing& request);
  Stock get_stock(const Id& id);
  Nothing reserve(const Order& order);
  PaymentState release(const Id& order_id);
  Cart get_cart(const Id& session);
  Nothing add_item(const CartChange& change);
  Nothing set_quantity(const CartChange& change);
  Nothing empty_cart(const CartVersion& version);
  Nothing charge(const Payment& payment);
  Nothing save_order(const Order& order);
  Order get_order(const Id& id);

  [[nodiscard]] int units_for_sale(const std::string& product_id) const;
  [[nodiscard]] std::int64_t cents_taken() const;

 private:
  struct Hold {
    Order order;
    fanout::TimePoint until;
  };

  [[nodiscard]] bool is_held(const std::string& order_id) const;

  std::map<std::string, Product> products_;
  std::map<std::string, Price> prices_;
  std::map<std::string, Stock> stock_;
  std::map<std::string, Rating> ratings_;
  std::map<std::string, Cart> carts_;
  std::map<std::string, Order> orders_;
  std::map<std::string, Hold> holds_;
  std::map<std::string, std::int64_t> payments_;
  int last_cart_id_ = 1000;
};

// Calls `visit(method, function)` for each method of shop.proto and the function that serves it.
template <class Visit>
void for_each_method(Visit visit) {
  visit(catalog_rpc::list_products, &Store::list_products);
  visit(pricing_rpc::get_price, &Store::get_price);
  visit(reviews_rpc::get_rating, &Store::get_rating);
  visit(recommendations_rpc::get_related, &Store::get_related);
  visit(ads_rpc::get_ad, &Store::get_ad);
  visit(inventory_rpc::get_stock, &Store::get_stock);
  visit(inventory_rpc::reserve, &Store::reserve);
  visit(inventory_rpc::release, &Store::release);
  visit(carts_rpc::get_cart, &Store::get_cart);
  visit(carts_rpc::add_item, &Store::add_item);
  visit(carts_rpc::set_quantity, &Store::set_quantity);
  visit(carts_rpc::empty_cart, &Store::empty_cart);
  visit(payments_rpc::charge, &Store::charge);
  visit(orders_rpc::save_order, &Store::save_order);
  visit(orders_rpc::get_order, &Store::get_order);
}

// What the bank answers.
Rates todays_rates();

}  // namespace shop
