#pragma once

#include <fanout/loop/local.h>
#include <fanout/proxy/proxy.h>
#include <fanout/web/page.h>
#include <fanout/web/request.h>

#include <string>
#include <string_view>

#include "shop.pb.h"

namespace shop {

class Shop;

// Who is asking, from their cookies.
struct Visitor {
  std::string session{};  // Empty until they first add to the cart.
  std::string last_order{};
  std::string return_path{};  // Where to come back to after choosing a currency.
  fanout::Proxy<Currency> currency{};
};

// Middleware sets it. Handlers, and the functions that templates call, read it.
inline fanout::Local<Visitor> visitor;

Visitor read_visitor(const Shop& shop, const fanout::web::Request& request);

// Gives the visitor a session, unless they have one.
void start_session(const fanout::web::Request& request, fanout::web::Page& page);

void remember_order(const fanout::web::Request& request, fanout::web::Page& page,
                    std::string_view id);

// The handler of the currency form.
void choose_currency(const fanout::web::Request& request, fanout::web::Page& page);

}  // namespace shop
