#pragma once

#include <grpcpp/support/status.h>

#include <map>
#include <set>
#include <string>

#include "shop.pb.h"

namespace shop {

// The shop's data, with a function for each method of shop.proto. Not thread-safe.
class Store {
 public:
  Store();

  grpc::Status list_products(const Nothing& request, Products& products);
  grpc::Status get_product(const Id& id, Product& product);
  grpc::Status get_price(const Id& sku, Price& price);
  grpc::Status get_stock(const Id& id, Stock& stock);
  grpc::Status reserve(const Cart& cart, Nothing& reply);
  grpc::Status get_rating(const Id& id, Rating& rating);
  grpc::Status get_related(const Id& id, Ids& related);
  grpc::Status get_ad(const Nothing& request, Ad& ad);
  grpc::Status get_cart(const Id& session, Cart& cart);
  grpc::Status add_item(const CartChange& change, Nothing& reply);
  grpc::Status remove_item(const CartChange& change, Nothing& reply);
  grpc::Status empty_cart(const Id& session, Nothing& reply);
  grpc::Status charge(const Payment& payment, Nothing& reply);
  grpc::Status place_order(const Order& order, Nothing& reply);
  grpc::Status get_order(const Id& id, Order& order);

 private:
  Cart& change_cart(const std::string& session);

  std::map<std::string, Product> products_;
  std::map<std::string, Price> prices_;
  std::map<std::string, Stock> stock_;
  std::map<std::string, Rating> ratings_;
  std::map<std::string, Cart> carts_;
  std::map<std::string, Order> orders_;
  std::set<std::string> reserved_;
  std::set<std::string> paid_;
  int last_cart_id_ = 1000;
};

}  // namespace shop
