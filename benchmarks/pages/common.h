#pragma once

#include <absl/flags/flag.h>
#include <absl/strings/str_cat.h>

#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

// What the C++ front ends share. Each is one file, and includes this once. The Go ones have the
// same, and `run` checks that all serve the same text.
ABSL_FLAG(std::vector<std::string>, backends, {}, "the responders' addresses, called in turn");
ABSL_FLAG(std::string, roots, "", "the authority of the responders' certificates, for TLS");
ABSL_FLAG(std::string, shell, "", "a file with the top of the profile page");
ABSL_FLAG(std::string, access_log, "", "a file for the listing's access log");
ABSL_FLAG(int, calls, 5, "calls in a page");
ABSL_FLAG(bool, stream, true, "send the top of the page before the replies have come");

namespace bench {

inline std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

inline const std::string& request_payload() {
  static const std::string payload(100, 'q');
  return payload;
}

// Sixteen hexadecimal digits that look random, so that HPACK cannot have seen them.
class RequestIds {
 public:
  std::string next() {
    return absl::StrCat(absl::Hex(++count_ * 0x9e3779b97f4a7c15, absl::kZeroPad16));
  }

 private:
  std::uint64_t count_ = 0;
};

}  // namespace bench
