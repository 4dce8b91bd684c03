#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/status.h>

#include <memory>
#include <string>
#include <vector>

#include "fanout/client/service.h"
#include "fanout/loop/error.h"
#include "fanout/loop/scope.h"

// Where fanout meets grpc++.
namespace fanout {

// A Service whose calls go through `channel`, for xDS, ALTS, gRPC's interceptors or an in-process
// server. The API and the policies of calls are the same; connecting, balancing and security are
// the channel's, and the options for those have no effect.
//
// Make the channel with GRPC_ARG_ENABLE_RETRIES set to 0. Otherwise its retries multiply those of
// the service, and grpc++ 1.51 aborts the process on a reply that has no grpc-status. The channel's
// own limits on sizes hold beside those of CallOptions.
//
// Errors call the peer `name`, since a channel does not tell its target.
Service grpc_service(const std::shared_ptr<grpc::Channel>& channel, ServiceOptions options = {},
                     std::string name = "a grpc::Channel");

// A Scope for a gRPC server's handler that makes calls of its own. They get the incoming call's
// deadline and those of its metadata keys that are in `forward`, and are cancelled soon after it
// is.
class [[nodiscard]] ServerScope {
 public:
  // `context` must outlive the scope.
  [[nodiscard]] explicit ServerScope(const grpc::ServerContextBase& context,
                                     const std::vector<std::string>& forward = {});
  ServerScope(const ServerScope&) = delete;
  ServerScope& operator=(const ServerScope&) = delete;
  ~ServerScope();

 private:
  struct Watch;

  Scope scope_;
  std::shared_ptr<Watch> watch_;
};

// The code, the cause and the rich details. An Error's method and peer are left out, since they
// are no business of this server's clients.
grpc::Status to_grpc_status(const absl::Status& status);
inline grpc::Status to_grpc_status(const Error& error) { return to_grpc_status(error.status()); }

}  // namespace fanout
