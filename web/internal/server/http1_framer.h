#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/web/headers.h"

namespace fanout::web::internal {

// The value of a Date header, for now. It lasts until this thread's next call.
std::string_view http_date();

// Frames one response for HTTP/1.0 or 1.1. Each function appends to `out`.
class Http1Framer {
 public:
  Http1Framer(bool is_http_1_1, bool is_head, bool keep_alive)
      : is_http_1_1_(is_http_1_1), is_head_(is_head), keep_alive_(keep_alive) {}

  void head(std::string& out, int status, const Headers& headers,
            std::optional<std::size_t> length);

  // These go around each piece of the body. Only chunks can carry `trailer_lines`.
  void before_piece(std::string& out, std::size_t size) const;
  void after_piece(std::string& out, std::size_t size, bool last,
                   std::string_view trailer_lines = {}) const;

  // Whether another request may follow.
  [[nodiscard]] bool keep_alive() const { return keep_alive_; }

  // Whether only the closing of the connection ends the body, so that a cut one looks whole.
  [[nodiscard]] bool ends_by_closing() const { return framing_ == Framing::kClose; }

 private:
  enum class Framing : std::uint8_t { kLength, kChunks, kClose };

  bool is_http_1_1_;
  bool is_head_;
  bool keep_alive_;
  Framing framing_ = Framing::kLength;
};

}  // namespace fanout::web::internal
