#include "fanout/loop/internal/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

namespace fanout::internal {

std::string printable(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (absl::ascii_iscntrl(byte)) {
      absl::StrAppend(&result, "\\x", absl::Hex(byte, absl::kZeroPad2));
    } else {
      result += c;
    }
  }
  return result;
}

std::string to_string(const std::source_location& place) {
  return absl::StrCat(place.file_name(), ":", place.line());
}

std::string to_string(Duration duration) {
  const double seconds = std::chrono::duration<double>(duration).count();
  return seconds < 1 ? absl::StrCat(seconds * 1000, " ms") : absl::StrCat(seconds, " s");
}

}  // namespace fanout::internal
