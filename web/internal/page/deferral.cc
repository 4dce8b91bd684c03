#include "fanout/web/internal/page/deferral.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "fanout/base/ascii.h"

namespace fanout::web::internal {
namespace {

std::optional<std::string_view> directive(std::string_view policy, std::string_view name) {
  while (!policy.empty()) {
    std::string_view sources = ascii::trim(ascii::take_until(policy, ';'));
    if (ascii::equal_ignoring_case(ascii::take_until(sources, ' '), name)) return sources;
  }
  return std::nullopt;
}

std::optional<std::string_view> nonce_under(std::string_view policy) {
  if (directive(policy, "require-trusted-types-for")) return std::nullopt;
  const auto sandbox = directive(policy, "sandbox");
  if (sandbox && sandbox->find("allow-scripts") == std::string_view::npos) return std::nullopt;

  for (const std::string_view name : {"script-src-elem", "script-src", "default-src"}) {
    const auto sources = directive(policy, name);
    if (!sources) continue;
    const auto has = [&](const char* word) { return sources->find(word) != std::string::npos; };
    constexpr std::string_view kNonce = "'nonce-";
    if (const std::size_t at = sources->find(kNonce); at != std::string_view::npos) {
      std::string_view nonce = sources->substr(at + kNonce.size());
      return ascii::take_until(nonce, '\'');
    }
    // A hash or 'strict-dynamic' switches 'unsafe-inline' off.
    if (!has("'unsafe-inline'") || has("'sha") || has("'strict-dynamic'")) return std::nullopt;
    break;
  }
  return "";
}

// True for search engines, link previews and text browsers.
bool is_crawler(std::string_view user_agent) {
  constexpr std::array<std::string_view, 12> kSigns = {
      "bot",     "crawl",    "spider", "slurp", "externalhit", "preview",
      "google-", "whatsapp", "lynx",   "w3m",   "links (",     "googleother"};
  std::string lower(user_agent);
  absl::AsciiStrToLower(&lower);
  return std::ranges::any_of(
      kSigns, [&](std::string_view sign) { return lower.find(sign) != std::string::npos; });
}

// The nonce that an inline script needs under the response's Content-Security-Policy: empty if it
// needs none, and nothing if the policy would stop a fill whatever it carried.
std::optional<std::string_view> inline_script_nonce(const Headers& response_headers) {
  std::string_view needed;
  std::string_view reported;  // A policy that only reports stops nothing, but would be noisy.
  for (auto [name, policies] : response_headers) {
    if (ascii::equal_ignoring_case(name, "Content-Security-Policy-Report-Only")) {
      reported = nonce_under(policies).value_or("");
    }
    if (!ascii::equal_ignoring_case(name, "Content-Security-Policy")) continue;
    while (!policies.empty()) {
      const auto nonce = nonce_under(ascii::take_until(policies, ','));
      if (!nonce || (!needed.empty() && !nonce->empty() && *nonce != needed)) return std::nullopt;
      if (needed.empty()) needed = *nonce;
    }
  }
  return needed.empty() ? reported : needed;
}

// Whether a script asked for this HTML. Scripts inserted with innerHTML never run, and one that
// reads the response whole gains nothing from a placeholder.
bool wants_fragment(const Request& request) {
  if (!request.header("HX-Request").empty()) return true;
  const std::string_view destination = request.header("Sec-Fetch-Dest");
  if (!destination.empty()) return destination != "document" && !destination.ends_with("frame");
  // Browsers send no Sec-Fetch-Dest over plain HTTP, but only a navigation asks for HTML by name.
  const std::string_view accept = request.header("Accept");
  return !request.header("Referer").empty() && !accept.empty() &&
         !ascii::begins_with(accept, "text/html");
}

}  // namespace

std::optional<FillWriter> choose_fills(const Request& request, const Headers& response_headers) {
  const std::string_view type = response_headers.get("Content-Type");
  if (!type.empty() && !ascii::begins_with(type, "text/html")) return std::nullopt;
  if (wants_fragment(request) || is_crawler(request.header("User-Agent"))) return std::nullopt;
  const std::optional<std::string_view> nonce = inline_script_nonce(response_headers);
  if (!nonce) return std::nullopt;
  return FillWriter(std::string(*nonce));
}

}  // namespace fanout::web::internal
