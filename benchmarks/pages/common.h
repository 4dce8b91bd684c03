#pragma once

#include <absl/flags/flag.h>

#include <fstream>
#include <sstream>
#include <string>

#include "benchmarks/calls/bench.pb.h"

// What the C++ front ends share. Each is one file, and includes this once. go_frontend.go has the
// same, and `run` checks that all three serve the same bytes.
ABSL_FLAG(std::string, backend, "", "the responder's address");
ABSL_FLAG(std::string, shell, "", "a file with the top of the page");
ABSL_FLAG(int, calls, 5, "calls in a page");
ABSL_FLAG(bool, stream, true, "send the top of the page before the replies have come");

namespace bench {

inline std::string read_shell() {
  std::ostringstream text;
  text << std::ifstream(absl::GetFlag(FLAGS_shell)).rdbuf();
  return text.str();
}

inline const std::string& request_payload() {
  static const std::string payload(100, 'q');
  return payload;
}

}  // namespace bench
