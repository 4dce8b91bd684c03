#include "examples/profile/flags.h"

#include <absl/flags/flag.h>
#include <absl/flags/parse.h>

#include <iostream>

ABSL_FLAG(std::string, backend, "127.0.0.1:5000", "address of examples/profile/backend");
ABSL_FLAG(int, port, 8080, "port on 127.0.0.1; 0 picks a free one");

namespace demo {

Flags parse_flags(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  return {absl::GetFlag(FLAGS_backend), absl::GetFlag(FLAGS_port)};
}

void announce(int port) {
  std::cout << "listening on http://127.0.0.1:" << port << '\n' << std::flush;
}

}  // namespace demo
