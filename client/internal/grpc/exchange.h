#pragma once

#include <grpcpp/generic/generic_stub.h>

#include "fanout/client/internal/wire/transport.h"

namespace fanout::internal {

// Starts `attempt` as a call of grpc++. The exchange deletes itself once both grpc++ and the loop
// are done with it.
Exchange* start_grpc_exchange(Scheduler& loop, grpc::GenericStub& stub, Attempt& attempt);

}  // namespace fanout::internal
