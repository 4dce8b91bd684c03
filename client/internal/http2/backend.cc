#include "fanout/client/internal/http2/backend.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/client/internal/http2/connection.h"
#include "fanout/client/internal/http2/transport.h"
#include "fanout/client/internal/replicas/target.h"
#include "fanout/loop/error.h"

namespace fanout::internal {
namespace {

Target read_target(std::string_view text, const ServiceOptions& options) {
  absl::StatusOr<Target> target = parse_target(text);
  if (options.resolver) {
    // The name is the resolver's to understand. Its last part is what a certificate would show.
    const std::string name(absl::StripAsciiWhitespace(to_absl(text)));
    if (!target.ok()) target = parse_target(name.substr(name.rfind('/') + 1));
    if (!target.ok()) {
      const Tls* tls = std::get_if<Tls>(&options.security);
      if (tls != nullptr && tls->server_name.empty()) {
        throw Error(absl::InvalidArgumentError(absl::StrCat(
            "\"", name, "\" does not end in a host name to verify: set Tls::server_name")));
      }
      target = parse_target("localhost");
    }
    target->name = name;
    target->addresses.clear();
  }
  if (!target.ok()) throw Error(target.status());
  return *std::move(target);
}

// An http:// URL asks for plaintext as plainly as the option does, unless TLS has been set up.
const Tls* tls_for(const Target& target, const ServiceOptions& options) {
  const Tls* tls = std::get_if<Tls>(&options.security);
  if (target.scheme == Target::Scheme::kHttp && (tls == nullptr || *tls == Tls())) return nullptr;
  if (target.scheme == (tls != nullptr ? Target::Scheme::kHttp : Target::Scheme::kHttps)) {
    throw Error(absl::InvalidArgumentError(absl::StrCat(
        "the URL of ", target.name, " and ServiceOptions::security disagree about TLS")));
  }
  return tls;
}

std::size_t largest_metadata_limit(const ServiceOptions& options) {
  std::size_t limit = options.calls.max_metadata_bytes.value_or(0);
  for (const auto& [name, method] : options.methods) {
    limit = std::max(limit, method.max_metadata_bytes.value_or(0));
  }
  return limit;
}

}  // namespace

Backend http2_backend(std::string_view target_text, const ServiceOptions& options) {
  Target target = read_target(target_text, options);
  const Tls* tls = tls_for(target, options);
  auto shared = std::make_shared<const Http2Options>(Http2Options{
      .names = ServerNames(target, options),
      .tls = tls != nullptr ? std::make_shared<TlsContext>(*tls, target.host) : nullptr,
      .max_connections = options.max_connections,
      .max_queued_calls = options.max_queued_calls,
      .max_calls_per_connection = options.max_calls_per_connection,
      .max_metadata_bytes = largest_metadata_limit(options),
      .connect_timeout = options.connect_timeout,
      .keepalive_interval = options.keepalive_interval,
      .keepalive_timeout = options.keepalive_timeout,
  });
  return {std::move(target), http2_transports(std::move(shared)), tls == nullptr};
}

}  // namespace fanout::internal
