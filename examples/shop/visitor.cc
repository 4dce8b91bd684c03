#include "examples/shop/visitor.h"

#include <chrono>
#include <utility>

#include "examples/shop/shop.h"

namespace shop {
namespace {

// Browsers drop a Secure cookie that comes over plain HTTP. The proxy that ends TLS says which it
// is.
void set_cookie(const Request& request, Page& page, std::string_view name, std::string_view value) {
  const bool over_tls = request.header("X-Forwarded-Proto") == "https";
  page.cookie(name, value, {.max_age = std::chrono::days(30), .secure = over_tls});
}

}  // namespace

Visitor read_visitor(const Shop& shop, const Request& request) {
  return {.session = request.cookie("session"),
          .last_order = request.cookie("order"),
          .return_path = request.method() == "GET" ? std::string(request.path()) : "/cart",
          .currency = shop.currency(request.cookie("currency"))};
}

void start_session(const Request& request, Page& page) {
  if (!visitor->session.empty()) return;
  Visitor known = *visitor;
  known.session = fanout::web::random_token();
  set_cookie(request, page, "session", known.session);
  visitor = std::move(known);
}

// A changed cookie also makes Chromium forget the pages that it keeps for its Back button, which
// still show the cart as it was.
void remember_order(const Request& request, Page& page, std::string_view id) {
  set_cookie(request, page, "order", id);
}

void choose_currency(const Request& request, Page& page) {
  const std::string code = request.form("currency");
  if (code.size() != 3) throw fanout::web::HttpError(400, "Choose a currency from the list.");
  set_cookie(request, page, "currency", code);
  // The normal form of a path has one leading slash, and so cannot name another site.
  const Request back("GET", "/" + request.form("back"));
  page.redirect(back.path());
}

}  // namespace shop
