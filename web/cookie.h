#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace fanout::web {

enum class SameSite : std::uint8_t { kLax, kStrict, kNone };

struct CookieOptions {
  // With none the cookie lasts until the browser closes. Zero deletes it.
  std::optional<std::chrono::seconds> max_age{};
  std::string path = "/";
  std::string domain{};
  // Sent only over HTTPS. Chrome, Firefox and curl count localhost as such.
  bool secure = true;
  // Hidden from scripts.
  bool http_only = true;
  SameSite same_site = SameSite::kLax;
};

namespace internal {

// The value of a Set-Cookie header. Throws std::invalid_argument for one that a browser would drop.
std::string format_cookie(std::string_view name, std::string_view value,
                          const CookieOptions& options);

}  // namespace internal
}  // namespace fanout::web
