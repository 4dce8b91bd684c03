#include "fanout/client/internal/wire/request_metadata.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

#include "fanout/base/ascii.h"
#include "fanout/client/internal/wire/codec.h"

namespace fanout::internal {
namespace {

// The client sets these itself, or HTTP/2 forbids them.
constexpr std::array<std::string_view, 8> kReservedKeys = {
    "connection", "content-length",    "host",   "keep-alive", "proxy-connection",
    "te",         "transfer-encoding", "upgrade"};

bool is_key_character(unsigned char c) {
  return absl::ascii_islower(c) || absl::ascii_isdigit(c) || c == '_' || c == '.' || c == '-';
}

const char* http_problem_with(const std::string& key, const std::string& value) {
  if (!ascii::is_token(key)) return "is not a valid name for a header";
  if (std::ranges::count(kReservedKeys, key) > 0) return "is reserved";
  if (!std::ranges::all_of(value, absl::ascii_isprint))
    return "has a value that is not printable ASCII";
  return nullptr;
}

const char* grpc_problem_with(const std::string& key, const std::string& value) {
  if (key.empty() || !std::ranges::all_of(key, is_key_character)) {
    return "may hold only letters, digits, '_', '.' and '-'";
  }
  if (key.starts_with("grpc-") || key == "content-type" || key == "user-agent" ||
      std::ranges::count(kReservedKeys, key) > 0) {
    return "is reserved";
  }
  if (!is_binary_key(key) && !std::ranges::all_of(value, absl::ascii_isprint)) {
    return "has a value that is not printable ASCII; a key that ends in -bin takes any bytes";
  }
  return nullptr;
}

}  // namespace

absl::Status check_request_metadata(const Metadata& metadata, std::size_t max_metadata_bytes,
                                    MetadataRules rules) {
  const auto problem_with = rules == MetadataRules::kHttp ? http_problem_with : grpc_problem_with;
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
