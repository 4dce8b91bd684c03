#pragma once

#include <nghttp2/nghttp2.h>

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "fanout/client/internal/wire/transport.h"

namespace fanout::internal {

// Builds the header lists of one connection's requests, in memory that is reused.
class RequestHeaders {
 public:
  RequestHeaders(bool tls, std::string authority) : tls_(tls), authority_(std::move(authority)) {}

  // Valid until the next call. What nghttp2 is told not to copy lives as long as this object.
  std::span<const nghttp2_nv> of(const Attempt& attempt, TimePoint time);

  // Of the latest list, as SETTINGS_MAX_HEADER_LIST_SIZE counts.
  std::size_t list_bytes() const { return list_bytes_; }

 private:
  void add(std::string_view name, std::string_view value, std::uint8_t flags);
  void add_entry(std::string_view key, std::string_view value, std::uint8_t flags);

  const bool tls_;
  const std::string authority_;
  std::vector<nghttp2_nv> fields_;
  std::size_t count_ = 0;  // Of the fields that are in use.
  std::size_t list_bytes_ = 0;
  std::deque<std::string> texts_;
  std::string timeout_;
  std::string unique_;
};

}  // namespace fanout::internal
