#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "fanout/web/headers.h"
#include "fanout/web/http_error.h"

namespace fanout::web::internal {

// The 415 for a Content-Encoding. Its response alone has an Accept-Encoding (RFC 9110, 12.5.3).
class UnsupportedCoding : public HttpError {
 public:
  static constexpr std::string_view kSupported = "gzip, deflate";

  UnsupportedCoding() : HttpError(415, "Send the body plain, or in one of gzip and deflate.") {}
};

// Whether a request's body is compressed. Throws UnsupportedCoding unless InflatedBody can read it.
bool is_compressed(const Headers& headers);

// A request's body, decompressed.
class InflatedBody {
 public:
  // A kilobyte on the wire can become a megabyte here, where a server's limits do not see it. So no
  // further body is inflated while those of the process hold this much.
  static constexpr std::size_t kMaxBytesInAll = std::size_t{128} << 20;

  // Throws HttpError: 400 if it is corrupt, 413 past `max_bytes`, and 503 past kMaxBytesInAll.
  InflatedBody(std::string_view compressed, std::size_t max_bytes);
  InflatedBody(const InflatedBody&) = delete;
  InflatedBody& operator=(const InflatedBody&) = delete;
  ~InflatedBody();

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

}  // namespace fanout::web::internal
