#include "fanout/web/internal/page/script_policy.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <string>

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

}  // namespace

bool is_crawler(std::string_view user_agent) {
  constexpr std::array<std::string_view, 12> kSigns = {
      "bot",     "crawl",    "spider", "slurp", "externalhit", "preview",
      "google-", "whatsapp", "lynx",   "w3m",   "links (",     "googleother"};
  std::string lower(user_agent);
  absl::AsciiStrToLower(&lower);
  return std::ranges::any_of(
      kSigns, [&](std::string_view sign) { return lower.find(sign) != std::string::npos; });
}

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

}  // namespace fanout::web::internal
