#include "tests/client/transports.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <fstream>
#include <iterator>
#include <utility>

#include "fanout/client/grpc.h"

namespace fanout::test {
namespace {

std::shared_ptr<grpc::Channel> make_channel(const std::string& target, const std::string& roots) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_METADATA_SIZE, 1 << 20);
  arguments.SetMaxReceiveMessageSize(-1);
  // Otherwise its windows grow until a test cannot fill them.
  arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  if (roots.empty()) {
    return grpc::CreateCustomChannel(target, grpc::InsecureChannelCredentials(), arguments);
  }
  std::ifstream file(roots);
  grpc::SslCredentialsOptions tls;
  tls.pem_root_certs.assign(std::istreambuf_iterator<char>(file), {});
  return grpc::CreateCustomChannel(target, grpc::SslCredentials(tls), arguments);
}

}  // namespace

Service make_service(Transport transport, const std::string& target, ServiceOptions options) {
  const Tls* tls = std::get_if<Tls>(&options.security);
  const std::string roots = tls != nullptr ? tls->roots_file : "";
  if (transport == Transport::kGrpc) {
    // These are up to the channel.
    if (tls != nullptr) options.security = Tls{};
    options.connect_timeout = ServiceOptions().connect_timeout;
    return grpc_service(make_channel(target, roots), std::move(options), target);
  }
  if (tls != nullptr && roots.empty()) options.security = Plaintext{};
  return Service(target, std::move(options));
}

}  // namespace fanout::test
