#pragma once

#include <cstdint>

#include "fanout/base/ascii.h"
#include "fanout/web/internal/html/html_rules.h"

namespace fanout::web::internal {

enum class UrlPart : std::uint8_t {
  kStart,
  kWord,         // A scheme if a colon follows, and otherwise the start of a path.
  kAfterScheme,  // Of one that needs no host, such as mailto:
  kDataType,     // The "image/png" of a data: URL.
  kFirstSlash,   // A second one would begin a host.
  kBeforeHost,
  kHost,
  kPath,
  kQuery,  // Or fragment, or the data of a data: URL.
};

// Reads a URL as a browser does, as far as telling its parts apart (the URL Standard, 4.4). It
// reads a literal when that is checked, and the finished URL if values leave any doubt.
class UrlReader {
 public:
  enum class Scheme : std::uint8_t {
    kNone,
    kSafe,
    kOther,
    kCode,
    kPicture,  // A data: URL of a raster picture. SVG is not one, since it can hold scripts.
  };

  [[nodiscard]] constexpr UrlPart part() const { return part_; }
  [[nodiscard]] constexpr Scheme scheme() const { return scheme_; }
  [[nodiscard]] constexpr bool at_host() const {
    return part_ == UrlPart::kBeforeHost || part_ == UrlPart::kHost;
  }

  static constexpr bool is_slash(char c) { return c == '/' || c == '\\'; }

  constexpr void read(char c) {
    if (part_ == UrlPart::kQuery || c == '\t' || c == '\n' || c == '\r') return;
    if (c == '?' || c == '#') return move_to(UrlPart::kQuery);
    switch (part_) {
      case UrlPart::kStart:
        if (static_cast<unsigned char>(c) <= ' ') return;
        if (!ascii::is_letter(c))
          return move_to(is_slash(c) ? UrlPart::kFirstSlash : UrlPart::kPath);
        part_ = UrlPart::kWord;
        return word_.add(c);
      case UrlPart::kWord:
        if (c == ':') return end_scheme();
        if (ascii::is_letter(c) || ascii::is_digit(c) || c == '+' || c == '-' || c == '.') {
          return word_.add(c);
        }
        return move_to(UrlPart::kPath);
      case UrlPart::kAfterScheme:
        return move_to(is_slash(c) ? UrlPart::kFirstSlash : UrlPart::kPath);
      case UrlPart::kDataType:
        return c == ';' || c == ',' ? end_data_type() : word_.add(c);
      case UrlPart::kFirstSlash:
        return move_to(is_slash(c) ? UrlPart::kBeforeHost : UrlPart::kPath);
      case UrlPart::kBeforeHost:
        return move_to(is_slash(c) ? UrlPart::kBeforeHost : UrlPart::kHost);
      case UrlPart::kHost:
        return move_to(is_slash(c) ? UrlPart::kPath : UrlPart::kHost);
      default:
        return;
    }
  }

  constexpr void move_to(UrlPart part) {
    part_ = part;
    if (!word_.empty()) word_ = {};
  }

  constexpr bool operator==(const UrlReader&) const = default;

 private:
  constexpr void end_scheme() {
    scheme_ = Scheme::kOther;
    if (word_.is({"http", "https", "mailto", "sms", "tel"})) scheme_ = Scheme::kSafe;
    if (word_.is({"blob", "data", "javascript", "vbscript"})) scheme_ = Scheme::kCode;
    if (word_.is({"data"})) return move_to(UrlPart::kDataType);
    // After these a browser takes what comes for a host, with or without slashes.
    const bool needs_host = word_.is({"ftp", "http", "https", "ws", "wss"});
    move_to(needs_host ? UrlPart::kBeforeHost : UrlPart::kAfterScheme);
  }

  constexpr void end_data_type() {
    if (word_.is({"image/apng", "image/avif", "image/bmp", "image/gif", "image/jpeg", "image/jpg",
                  "image/jxl", "image/png", "image/vnd.microsoft.icon", "image/webp",
                  "image/x-icon"})) {
      scheme_ = Scheme::kPicture;
    }
    move_to(UrlPart::kQuery);
  }

  UrlPart part_ = UrlPart::kStart;
  Scheme scheme_ = Scheme::kNone;
  Name word_;
};

}  // namespace fanout::web::internal
