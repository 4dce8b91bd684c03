#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "fanout/web/request.h"

// Conditional requests and ranges (RFC 9110, sections 13 and 14), for a resource that has an ETag
// and no date of modification. With no such date, the conditions on dates are ignored.
namespace fanout::web::internal {

// If-Match, which a weak `etag` never meets. True if there is no such header.
bool meets_if_match(const Request& request, std::string_view etag);

// Whether If-None-Match names `etag`, weak or not.
bool client_has(const Request& request, std::string_view etag);

struct ByteRange {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
};

// The part of `size` bytes that a GET asks for, which is empty if it lies past their end. Nothing
// if it is to get them all: it names no range, several or a malformed one, or If-Range is not
// `strong_etag`.
std::optional<ByteRange> range_of(const Request& request, std::string_view strong_etag,
                                  std::uint64_t size);

}  // namespace fanout::web::internal
