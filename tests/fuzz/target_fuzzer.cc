// A target is refused, or means the same when it is written out again and is safe in a header.
// Parsing neither looks up names nor connects.

#include <absl/strings/ascii.h>
#include <sys/socket.h>

#include <algorithm>
#include <string>

#include "fanout/client/internal/wire/target.h"
#include "tests/fuzz/property.h"

namespace fanout::test {
namespace {

using internal::Address;
using internal::Target;

void require_meaning(const std::string& text, const Target& expected) {
  const auto target = internal::parse_target(text);
  require(target.ok() && target->name == expected.name && target->host == expected.host &&
          target->port == expected.port);
  require(std::ranges::equal(target->addresses, expected.addresses, {}, &Address::socket_address,
                             &Address::socket_address));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string text(data, data + size);
  const auto target = internal::parse_target(text);
  if (!target.ok()) {
    require(absl::IsInvalidArgument(target.status()));
    return 0;
  }
  require(!target->host.empty() && std::ranges::all_of(target->authority, absl::ascii_isgraph));
  require(target->authority.find_first_of("/@?#") == std::string::npos);
  for (const Address& address : target->addresses)
    require(address.socket_address.size() <= sizeof(sockaddr_storage));
  require_meaning(" \t" + text + "\r\n", *target);
  if (target->port == 0) return 0;  // A Unix socket's name is taken as it is.
  require_meaning(absl::AsciiStrToUpper(text), *target);
  require_meaning((target->addresses.empty() ? "dns:///" : "ipv4:") + target->name, *target);
  return 0;
}

}  // namespace fanout::test
