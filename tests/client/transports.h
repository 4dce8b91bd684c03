#pragma once

#include <cstdint>
#include <string>

#include "fanout/client/service.h"

namespace fanout::test {

enum class Transport : std::uint8_t { kNative, kGrpc };

// A client of `target` with connections of its own: by TLS if `options` name a roots_file, and
// otherwise in plaintext.
Service make_service(Transport transport, const std::string& target, ServiceOptions options = {});

}  // namespace fanout::test
