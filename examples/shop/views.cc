#include "examples/shop/views.h"

#include <absl/strings/str_format.h>

#include <chrono>

namespace shop {

using namespace std::chrono_literals;
using fanout::web::Page;

std::string money(std::int64_t cents) {
  return absl::StrFormat("$%d.%02d", cents / 100, cents % 100);
}

// Safari paints nothing until it has about 200 visible characters, so the shell has more.
fanout::Task<void> open_page(Page& page, std::string_view title, fanout::Proxy<Cart> cart) {
  page.html(R"(<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{} · Leaf &amp; Kettle</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="/static/shop.css">
<body>
<p class="promise">Free delivery on every order · Packed on the day it ships · Thirty days to change
your mind · Bought straight from the gardens that grow it · A demonstration: nothing is ever charged
or sent</p>
<header><nav><a class="brand" href="/">Leaf &amp; Kettle</a> <a href="/">All teas</a>
<a href="/cart">Cart )",
            title);
  auto count = page.defer({.timeout = 1s, .fallback = ""}, [cart = std::move(cart)](Page& part) {
    int tins = 0;
    for (const Item& item : cart->items()) tins += item.quantity();
    if (tins > 0) part.html("<span class='count'>{}</span>", tins);
  });
  page.html("</a></nav></header><main>");
  return count;
}

void close_page(Page& page) {
  page.html(
      "</main><footer><p>Leaf &amp; Kettle is an example of fanout: nine gRPC services behind "
      "one front end.</p></footer>");
}

void write_picture(Page& page, const Product& product) {
  page.html(R"(<svg class="tin" viewBox="0 0 120 90" role="img" aria-label="A tin of {}" fill="{}">
<rect width="120" height="90" opacity=".16"/><ellipse cx="60" cy="77" rx="27" ry="3" opacity=".3"/>
<rect x="39" y="22" width="42" height="55" rx="3"/><rect x="37" y="14" width="46" height="11" rx="2"/>
<path d="M37 16q0-2 2-2h42q2 0 2 2v8H37z" fill="#000" opacity=".25"/>
<rect x="43" y="25" width="3" height="52" fill="#fff" opacity=".18"/>
<circle cx="60" cy="50" r="13" fill="#fbfaf5"/><path d="M53 57q-1-14 14-14q1 14-14 14z"/>
<path d="M53 57l9-9" stroke="#fbfaf5" stroke-width=".8"/></svg>)",
            product.name(), product.colour());
}

void write_card(Page& page, const Product& product, std::string_view price) {
  page.html("<a class='card' href='/products/{}'>", product.id());
  write_picture(page, product);
  page.html("<b>{}</b>{}<small>{}</small></a>", price, product.name(), product.origin());
}

}  // namespace shop
