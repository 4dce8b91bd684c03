// The shop's backends. Prints "listening on 127.0.0.1:PORT" and serves until it is killed.

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>
#include <unistd.h>

#include <chrono>
#include <iostream>
#include <thread>

#include "examples/shop/backend/backends.h"

ABSL_FLAG(int, port, 0, "port on 127.0.0.1; 0 picks a free one");
ABSL_FLAG(int, delay_ms, 20, "how long each call takes");

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const shop::BackendServer server(absl::GetFlag(FLAGS_port), [](const std::string& /*method*/) {
    std::this_thread::sleep_for(std::chrono::milliseconds(absl::GetFlag(FLAGS_delay_ms)));
  });
  std::cout << "listening on " << server.address() << '\n' << std::flush;
  pause();
}
