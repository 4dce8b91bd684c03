#include "fanout/client/internal/wire/request_metadata.h"

#include <absl/strings/str_cat.h>

namespace fanout::internal {

absl::Status check_request_metadata(const Metadata& metadata, std::size_t max_metadata_bytes,
                                    MetadataRule problem_with) {
  std::size_t bytes = 0;
  for (const auto& [key, value] : metadata) {
    if (const char* problem = problem_with(key, value)) {
      return absl::InvalidArgumentError(absl::StrCat("metadata key \"", key, "\" ", problem));
    }
    bytes += entry_bytes(key, value);
  }
  if (bytes <= max_metadata_bytes) return {};
  return too_large("request metadata of", bytes, "max_metadata_bytes", max_metadata_bytes);
}

}  // namespace fanout::internal
