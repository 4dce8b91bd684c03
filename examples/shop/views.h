#pragma once

#include <fanout/web/page.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "shop.pb.h"

// What several of the shop's pages show.
namespace shop {

// "$18.50".
std::string money(std::int64_t cents);

// Everything up to the inside of <main>. The cart's size is filled in when it is known.
fanout::Task<void> open_page(fanout::web::Page& page, std::string_view title,
                             fanout::Proxy<Cart> cart);
void close_page(fanout::web::Page& page);

void write_picture(fanout::web::Page& page, const Product& product);
void write_card(fanout::web::Page& page, const Product& product, std::string_view price);

}  // namespace shop
