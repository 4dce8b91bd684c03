#pragma once

#include <grpcpp/generic/generic_stub.h>

#include "fanout/client/internal/wire/transport.h"

// grpcpp/ is the transport that hands attempts to a user's grpc::Channel.
namespace fanout::internal {

// What the exchanges of one loop with one channel share.
struct GrpcLink {
  Scheduler& loop;
  grpc::GenericStub stub;
  bool plaintext_credentials;  // They may be sent even if the channel is not secure.
};

// Starts `attempt` on the channel. The exchange deletes itself.
Exchange* start_grpc_exchange(GrpcLink& link, Attempt& attempt);

}  // namespace fanout::internal
