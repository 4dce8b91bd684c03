#include "fanout/loop/internal/stack/symbols.h"

#include <absl/debugging/symbolize.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>

#include "fanout/base/text.h"

namespace fanout::internal {

std::string calling_function(const void* return_address) {
  std::array<char, 512> name{};
  // A call that ends its function returns to the first byte of the next one.
  if (return_address == nullptr ||
      !absl::Symbolize(static_cast<const char*>(return_address) - 1, name.data(), name.size())) {
    return "";
  }
  return printable(absl::StrReplaceAll(name.data(), {{"(anonymous namespace)::", ""}}));
}

bool is_plumbing(std::string_view function) {
  constexpr std::array<std::string_view, 5> kPrefixes = {
      "fanout::internal::", "fanout::web::internal::", "std::", "absl::", "make_fcontext"};
  return std::ranges::any_of(kPrefixes,
                             [&](std::string_view prefix) { return function.starts_with(prefix); });
}

}  // namespace fanout::internal
