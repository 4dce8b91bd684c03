#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "fanout/web/headers.h"

namespace fanout::web::internal {

// Frames one response for HTTP/1.0 or 1.1. Each function appends to `out`.
class Http1Framer {
 public:
  Http1Framer(bool is_http_1_1, bool is_head, bool keep_alive)
      : is_http_1_1_(is_http_1_1), is_head_(is_head), keep_alive_(keep_alive) {}

  void head(std::string& out, int status, const Headers& headers,
            std::optional<std::size_t> length);
  void body(std::string& out, std::string_view bytes, bool last) const;

  // Whether another request may follow.
  [[nodiscard]] bool keep_alive() const { return keep_alive_; }
  void close_after() { keep_alive_ = false; }
  // Does nothing once the head has told the client that it may send another.
  void close_unless_promised() { keep_alive_ &= head_is_framed_; }

  // Whether only the closing of the connection ends the body, so that a cut one looks whole.
  [[nodiscard]] bool ends_by_closing() const { return framing_ == Framing::kClose; }

 private:
  enum class Framing : std::uint8_t { kLength, kChunks, kClose };

  bool is_http_1_1_;
  bool is_head_;
  bool keep_alive_;
  bool head_is_framed_ = false;
  Framing framing_ = Framing::kLength;
};

}  // namespace fanout::web::internal
