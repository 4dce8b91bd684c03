#include "fanout/client/internal/request/fields/field_kinds.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <cstring>

namespace fanout::internal {
namespace {

absl::Status invalid(const char* name, const std::string& problem) {
  return absl::InvalidArgumentError(absl::StrCat("argument for ", name, ": ", problem));
}

absl::Status too_wide(const char* name, const char* type, const absl::AlphaNum& value) {
  return invalid(name, absl::StrCat(value, " is out of range for ", type));
}

constexpr std::size_t kWordSize = sizeof(std::uint64_t);

bool starts_with_ascii_word(std::string_view text) {
  if (text.size() < kWordSize) return false;
  std::uint64_t word = 0;
  std::memcpy(&word, text.data(), kWordSize);
  return (word & 0x8080808080808080) == 0;
}

// The size of the character that starts `text`, or 0 if it is malformed (RFC 3629, section 4).
std::size_t character_size(std::string_view text) {
  const auto within = [&](std::size_t i, unsigned char low, unsigned char high) {
    return i < text.size() && static_cast<unsigned char>(text[i]) >= low &&
           static_cast<unsigned char>(text[i]) <= high;
  };
  const auto continues = [&](std::size_t i) { return within(i, 0x80, 0xBF); };
  if (within(0, 0x00, 0x7F)) return 1;
  if (within(0, 0xC2, 0xDF)) return continues(1) ? 2 : 0;
  // These bounds rule out overlong forms, surrogates and all past U+10FFFF.
  const char lead = text[0];
  const unsigned char low = lead == '\xE0' ? 0xA0 : (lead == '\xF0' ? 0x90 : 0x80);
  const unsigned char high = lead == '\xED' ? 0x9F : (lead == '\xF4' ? 0x8F : 0xBF);
  if (!within(1, low, high) || !continues(2)) return 0;
  if (within(0, 0xE0, 0xEF)) return 3;
  return within(0, 0xF0, 0xF4) && continues(3) ? 4 : 0;
}

}  // namespace

absl::Status out_of_range(const char* name, const char* type, std::int64_t value) {
  return too_wide(name, type, value);
}

absl::Status out_of_range(const char* name, const char* type, std::uint64_t value) {
  return too_wide(name, type, value);
}

absl::Status out_of_range(const char* name, const char* type, long double value) {
  return too_wide(name, type, absl::StrFormat("%g", value));
}

absl::Status null_string(const char* name) { return invalid(name, "the pointer is null"); }

absl::Status check_utf8(const char* name, std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.substr(at);
    const std::size_t size = starts_with_ascii_word(rest) ? kWordSize : character_size(rest);
    if (size == 0) return invalid(name, absl::StrCat("byte ", at, " is not valid UTF-8"));
    at += size;
  }
  return {};
}

}  // namespace fanout::internal
