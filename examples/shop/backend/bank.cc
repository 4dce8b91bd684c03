// The bank: an HTTP/JSON service of exchange rates. Prints its URL, and serves until it is stopped.

#include <fanout/web/json.h>
#include <fanout/web/server.h>

#include <iostream>

#include "examples/shop/backend/store.h"

int main() {
  fanout::web::Server server({.port = 0, .drain_delay = {}});
  server.get("/rates", [](const fanout::web::Request& /*request*/, fanout::web::Page& page) {
    fanout::web::send_json(page, shop::todays_rates());
  });
  std::cout << "listening on http://127.0.0.1:" << server.port() << '\n' << std::flush;
  server.run();
}
