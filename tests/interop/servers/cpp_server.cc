#include <grpcpp/grpcpp.h>

#include <fstream>
#include <iostream>
#include <iterator>
#include <string>

#include "grpc/testing/test.grpc.pb.h"

// gRPC exports this for its own interop server. No public call tells how a message arrived.
std::uint32_t grpc_call_test_only_get_message_flags(grpc_call* call);

namespace {

using grpc::ServerContext;
using grpc::Status;
namespace messages = grpc::testing;
using Output = messages::StreamingOutputCallResponse;
using OutputRequest = messages::StreamingOutputCallRequest;

void echo_metadata(ServerContext& context) {
  for (const auto& [key, value] : context.client_metadata()) {
    const std::string name(key.begin(), key.end());
    const std::string text(value.begin(), value.end());
    if (name == "x-grpc-test-echo-initial") context.AddInitialMetadata(name, text);
    if (name == "x-grpc-test-echo-trailing-bin") context.AddTrailingMetadata(name, text);
  }
}

Status status_asked_for(const auto& request) {
  return {static_cast<grpc::StatusCode>(request.response_status().code()),
          request.response_status().message()};
}

// Of the message that was read last.
Status check_compression(ServerContext& context, const auto& request) {
  constexpr std::uint32_t kCompressedFlags = 0xC0000000;  // Is compressed, or was.
  const bool compressed =
      (grpc_call_test_only_get_message_flags(context.c_call()) & kCompressedFlags) != 0;
  if (!request.has_expect_compressed() || request.expect_compressed().value() == compressed)
    return {};
  return {grpc::INVALID_ARGUMENT, compressed ? "it came compressed" : "it came uncompressed"};
}

Status answer(const OutputRequest& request, auto& stream) {
  for (const auto& parameters : request.response_parameters()) {
    Output reply;
    reply.mutable_payload()->mutable_body()->resize(parameters.size());
    grpc::WriteOptions options;
    if (!parameters.compressed().value()) options.set_no_compression();
    stream.Write(reply, options);
  }
  return status_asked_for(request);
}

class Service : public messages::TestService::Service {
  Status EmptyCall(ServerContext* /*context*/, const messages::Empty* /*request*/,
                   messages::Empty* /*reply*/) override {
    return {};
  }

  Status UnaryCall(ServerContext* context, const messages::SimpleRequest* request,
                   messages::SimpleResponse* reply) override {
    echo_metadata(*context);
    if (request->response_compressed().value())
      context->set_compression_algorithm(GRPC_COMPRESS_GZIP);
    reply->mutable_payload()->mutable_body()->resize(request->response_size());
    const Status status = check_compression(*context, *request);
    return status.ok() ? status_asked_for(*request) : status;
  }

  Status StreamingOutputCall(ServerContext* context, const OutputRequest* request,
                             grpc::ServerWriter<Output>* stream) override {
    context->set_compression_algorithm(GRPC_COMPRESS_GZIP);
    return answer(*request, *stream);
  }

  Status StreamingInputCall(ServerContext* context,
                            grpc::ServerReader<messages::StreamingInputCallRequest>* stream,
                            messages::StreamingInputCallResponse* reply) override {
    std::size_t total = 0;
    for (messages::StreamingInputCallRequest request; stream->Read(&request);) {
      if (Status status = check_compression(*context, request); !status.ok()) return status;
      total += request.payload().body().size();
    }
    reply->set_aggregated_payload_size(static_cast<int>(total));
    return {};
  }

  Status FullDuplexCall(ServerContext* context,
                        grpc::ServerReaderWriter<Output, OutputRequest>* stream) override {
    echo_metadata(*context);
    for (OutputRequest request; stream->Read(&request);) {
      if (Status status = answer(request, *stream); !status.ok()) return status;
    }
    return {};
  }
};

std::shared_ptr<grpc::ServerCredentials> tls_credentials(const std::string& folder) {
  const auto read = [&](const char* name) {
    std::ifstream file(folder + name);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({read("/server.key"), read("/server.pem")});
  return grpc::SslServerCredentials(options);
}

}  // namespace

int main(int argc, char** argv) {
  Service service;
  int port = 0;
  const auto credentials = argc > 1 ? tls_credentials(argv[1]) : grpc::InsecureServerCredentials();
  const auto server = grpc::ServerBuilder()
                          .AddListeningPort("127.0.0.1:0", credentials, &port)
                          .RegisterService(&service)
                          .BuildAndStart();
  if (server == nullptr) return 1;
  std::cout << "listening on 127.0.0.1:" << port << '\n' << std::flush;
  server->Wait();
}
