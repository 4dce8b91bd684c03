#pragma once

#include <absl/status/status.h>

#include <string>

#include "fanout/web/internal/route_protocol.h"
#include "fanout/web/internal/rpc/dialect.h"

// How each protocol words a call's status and trailers.
namespace fanout::web::internal {

// `trailers` with gRPC's fields for `status`.
Headers grpc_trailers(const absl::Status& status, Headers trailers);

// The last bytes of a body of gRPC-Web, or of a Connect stream.
std::string closing_message(RpcWire wire, const absl::Status& status, const Headers& trailers);

// Unary Connect sends trailers among the headers, under names of their own.
void add_trailers_to_head(Headers& head, const Headers& trailers);

// The whole response of a call that failed before it had sent anything.
RefusalResponse failure_response(const Dialect& dialect, const absl::Status& status,
                                 Headers headers = {}, const Headers& trailers = {});

}  // namespace fanout::web::internal
