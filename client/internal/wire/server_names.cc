#include "fanout/client/internal/wire/server_names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string_view>
#include <variant>

#include "fanout/loop/error.h"

namespace fanout::internal {
namespace {

// RFC 3986's characters for a host and port.
bool is_authority_character(char c) {
  return absl::ascii_isalnum(c) ||
         std::string_view("-._~%!$&'()*+,;=:[]").find(c) != std::string_view::npos;
}

}  // namespace

ServerNames::ServerNames(const Target& target, const ServiceOptions& options) {
  if (target.addresses.size() <= 1) {
    host_ = target.host;
    authority_ = target.authority;
  }
  const Tls* tls = std::get_if<Tls>(&options.security);
  if (tls != nullptr && !tls->server_name.empty()) host_ = authority_ = tls->server_name;
  if (options.authority.empty()) return;
  if (!std::ranges::all_of(options.authority, is_authority_character)) {
    throw Error(absl::InvalidArgumentError(absl::StrCat(
        "bad option: authority \"", options.authority, "\" is not a host with an optional port")));
  }
  authority_ = options.authority;
}

std::string ServerNames::host_of(const Address& address) const {
  if (!host_.empty()) return host_;
  const std::string host = address.name.substr(0, address.name.rfind(':'));
  // An IPv6 address stands in brackets, perhaps with an interface after a '%'.
  return host.starts_with('[') ? host.substr(1, host.find_first_of("%]") - 1) : host;
}

std::string ServerNames::authority_of(const Address& address) const {
  return authority_.empty() ? address.name : authority_;
}

}  // namespace fanout::internal
