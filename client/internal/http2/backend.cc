#include "fanout/client/internal/http2/backend.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <memory>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/client/internal/http2/transport.h"
#include "fanout/client/internal/replicas/target.h"
#include "fanout/client/internal/wire/connection_options.h"
#include "fanout/loop/error.h"

namespace fanout::internal {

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

Backend http2_backend(std::string_view target_text, const ServiceOptions& options) {
  Target target = read_target(target_text, options);
  const auto shared = std::make_shared<const ConnectionOptions>(target, options);
  const auto factory = [shared](Scheduler& loop, const Address& address, Callback changed) {
    return make_http2_transport(loop, address, shared, changed);
  };
  return {std::move(target), factory, shared->tls == nullptr};
}

}  // namespace fanout::internal
