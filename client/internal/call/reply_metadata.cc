// What fanout::headers() and fanout::trailers() read, for a call of any protocol.

#include <stdexcept>

#include "fanout/client/internal/call/call.h"
#include "fanout/client/reply.h"
#include "fanout/proxy/internal/failure.h"

namespace fanout::internal {
namespace {

const Result& result_of(const Handle& handle) {
  auto* call = dynamic_cast<Call*>(&*handle);
  if (call == nullptr) {
    throw std::invalid_argument(
        "fanout: only the proxy that Service::async returned has headers and trailers");
  }
  if (const FailurePtr failure = call->wait(); !call->ready()) failure->raise();
  return call->result();
}

}  // namespace

Metadata headers_of(const Handle& call) { return result_of(call).answer.headers; }

Metadata trailers_of(const Handle& call) { return result_of(call).answer.trailers; }

}  // namespace fanout::internal
