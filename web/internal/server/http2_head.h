#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/net/http2/header_encoder.h"
#include "fanout/web/request.h"

// Between HTTP/2's header blocks and the Request and Headers that all versions share.
namespace fanout::web::internal {

// Puts the fields of one block after another into a Request, as HTTP/1.1 would have had them.
// nghttp2 has checked them, and that those with a colon come first.
class Http2HeadReader {
 public:
  void add(Request& request, std::string_view name, std::string_view value);

  // Returns the Content-Length, or zero.
  std::uint64_t finish(Request& request);

  void reset();

 private:
  void end_pseudo_headers(Request& request);

  bool in_pseudo_headers_ = true;
  std::string method_;
  std::string path_;
  std::string authority_;
  std::string cookies_;  // HTTP/2 sends each in a field of its own.
  std::uint64_t length_ = 0;
};

// Encodes the response headers of one connection. Each block lasts until the next.
class Http2HeadWriter {
 public:
  void set_table_limit(std::size_t bytes) { encoder_.set_table_limit(bytes); }

  std::string_view head(int status, const Headers& headers, std::optional<std::size_t> length);
  std::string_view trailers(const Headers& trailers);

 private:
  using ConstantField = fanout::internal::HeaderEncoder::ConstantField;

  void add(const Headers& headers);

  fanout::internal::HeaderEncoder encoder_;
  ConstantField ok_{":status", "200"};
  ConstantField date_;
  std::string lower_case_;
};

}  // namespace fanout::web::internal
