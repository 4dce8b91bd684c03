#include "fanout/client/internal/request/fields/field_kinds.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include "fanout/base/utf8.h"

namespace fanout::internal {
namespace {

absl::Status invalid(const char* name, const std::string& problem) {
  return absl::InvalidArgumentError(absl::StrCat("argument for ", name, ": ", problem));
}

absl::Status too_wide(const char* name, const char* type, const absl::AlphaNum& value) {
  return invalid(name, absl::StrCat(value, " is out of range for ", type));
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
  const std::size_t at = find_invalid_utf8(text);
  if (at == std::string_view::npos) return {};
  return invalid(name, absl::StrCat("byte ", at, " is not valid UTF-8"));
}

}  // namespace fanout::internal
