#include "fanout/net/message.h"

#include <absl/strings/str_cat.h>

#include "fanout/base/text.h"

namespace fanout::internal {

absl::Status too_large(std::string_view what, std::size_t size, std::string_view option,
                       std::size_t limit) {
  return absl::ResourceExhaustedError(
      absl::StrCat(to_absl(what), " ", size, " bytes exceeds ", to_absl(option), " (", limit, ")"));
}

}  // namespace fanout::internal
