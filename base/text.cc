#include "fanout/base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <charconv>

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

std::string percent_decoded(std::string_view text) {
  std::string bytes;
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<unsigned char>(text[i]);
    if (byte == '%' && i + 2 < text.size()) {
      const char* digits = &text[i + 1];
      unsigned char decoded = 0;
      if (std::from_chars(digits, digits + 2, decoded, 16).ptr == digits + 2) {
        byte = decoded;
        i += 2;
      }
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string to_string(const std::source_location& place) {
  return absl::StrCat(place.file_name(), ":", place.line());
}

std::string to_string(std::chrono::steady_clock::duration duration) {
  const double seconds = std::chrono::duration<double>(duration).count();
  return seconds < 1 ? absl::StrCat(seconds * 1000, " ms") : absl::StrCat(seconds, " s");
}

}  // namespace fanout::internal
