// A single-page app. Start //examples/profile/backend first.

#include <fanout/web/access_log.h>
#include <fanout/web/server.h>

#include <iostream>

#include "examples/app/site.h"
#include "examples/profile/flags.h"

int main(int argc, char** argv) try {
  const demo::Flags flags = demo::parse_flags(argc, argv);
  const fanout::Service profiles(flags.backend, {.security = fanout::Plaintext{}});
  fanout::web::Server server({.port = flags.port});
  server.on_response(fanout::web::access_log());
  app::add_routes(server, profiles, app::static_folder());
  demo::announce(server.port());
  server.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
