#pragma once

#include <fanout/client/service.h>
#include <fanout/web/router.h>

namespace shop {

// One Service for each backend. Several may share an address, and then a connection.
struct Backends {
  fanout::Service catalog;
  fanout::Service pricing;
  fanout::Service inventory;
  fanout::Service reviews;
  fanout::Service carts;
  fanout::Service payments;
  fanout::Service orders;
  // The shop sells without these two.
  fanout::Service recommendations;
  fanout::Service ads;
};

// Home and product pages, static files and error pages.
void add_browsing(fanout::web::Router& router, const Backends& backends);

// Cart, checkout and orders.
void add_buying(fanout::web::Router& router, const Backends& backends);

}  // namespace shop
