#include "fanout/web/internal/routing/decoded_body.h"

#include <atomic>
#include <utility>

#include "fanout/base/compression.h"
#include "fanout/web/internal/header_value.h"
#include "fanout/web/internal/html/html_rules.h"

namespace fanout::web::internal {
namespace {

constinit std::atomic<std::size_t> bytes_in_all = 0;

}  // namespace

bool is_compressed(const Headers& headers) {
  bool compressed = false;
  for (const std::string_view coding : list_of(headers, "Content-Encoding")) {
    if (is_one_of(coding, {"identity"})) continue;
    if (compressed || !is_one_of(coding, {"gzip", "x-gzip", "deflate"})) throw UnsupportedCoding();
    compressed = true;
  }
  return compressed;
}

InflatedBody::InflatedBody(std::string_view compressed, std::size_t max_bytes) {
  if (bytes_in_all >= kMaxBytesInAll) {
    throw HttpError(503, "The compressed bodies of other requests hold 128 MiB.");
  }
  absl::StatusOr<std::string> plain = fanout::internal::inflate(compressed, max_bytes);
  if (absl::IsResourceExhausted(plain.status())) {
    throw HttpError(
        413, "The request's body is over " + std::to_string(max_bytes) + " bytes, decompressed.");
  }
  if (!plain.ok()) throw HttpError(400, "The request's compressed body is corrupt or cut short.");
  bytes_ = *std::move(plain);
  bytes_.shrink_to_fit();
  bytes_in_all += bytes_.size();
}

InflatedBody::~InflatedBody() { bytes_in_all -= bytes_.size(); }

}  // namespace fanout::web::internal
