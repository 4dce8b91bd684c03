#include "fanout/client/internal/wire/content_encoding.h"

#include <absl/strings/str_cat.h>

#include "fanout/base/compression.h"
#include "fanout/base/text.h"
#include "fanout/net/message.h"

namespace fanout::internal {
namespace {

Wrapper wrapper_of(Compression compression) {
  return compression == Compression::kGzip ? Wrapper::kGzip : Wrapper::kZlib;
}

}  // namespace

std::string_view encoding_name(Compression compression) {
  if (compression == Compression::kNone) return "identity";
  return compression == Compression::kGzip ? "gzip" : "deflate";
}

std::optional<Compression> encoding_named(std::string_view name) {
  for (const auto compression : {Compression::kNone, Compression::kGzip, Compression::kDeflate}) {
    if (name == encoding_name(compression)) return compression;
  }
  return std::nullopt;
}

std::string compress(std::string_view bytes, Compression compression) {
  return deflate(bytes, wrapper_of(compression));
}

absl::StatusOr<std::string> decompress_reply(std::string_view bytes, Compression compression,
                                             std::size_t max_receive_bytes) {
  absl::StatusOr<std::string> plain = inflate(bytes, max_receive_bytes, wrapper_of(compression));
  if (plain.ok()) return plain;
  if (absl::IsResourceExhausted(plain.status())) {
    return too_large("decompressed reply of at least", max_receive_bytes + 1, "max_receive_bytes",
                     max_receive_bytes);
  }
  return absl::InternalError(
      absl::StrCat("the reply's ", to_absl(encoding_name(compression)), " is corrupt or cut"));
}

}  // namespace fanout::internal
