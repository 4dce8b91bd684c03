// server [CERTIFICATES]: grpc.testing.TestService, as gRPC's interop cases describe it. It prints
// "listening on 127.0.0.1:PORT", and speaks TLS if given a folder from make_certificate.sh.

#include <absl/status/status.h>
#include <unistd.h>

#include <chrono>
#include <iostream>
#include <string>

#include "fanout/loop/error.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/metadata.h"
#include "fanout/web/cross_origin.h"
#include "fanout/web/page.h"
#include "fanout/web/rpc.h"
#include "fanout/web/server.h"
#include "grpc/testing/test.fanout.h"

namespace {

using namespace std::chrono_literals;
namespace messages = grpc::testing;
namespace rpc = grpc::testing::test_service_rpc;
using fanout::web::RpcCall;
using OutputRequest = messages::StreamingOutputCallRequest;
using OutputStream = fanout::web::RpcStream<OutputRequest, messages::StreamingOutputCallResponse>;
using InputStream = fanout::web::RpcStream<messages::StreamingInputCallRequest,
                                           messages::StreamingInputCallResponse>;

constexpr const char* kEchoedHeader = "x-grpc-test-echo-initial";
constexpr const char* kEchoedTrailer = "x-grpc-test-echo-trailing-bin";

void echo_metadata(RpcCall& call) {
  if (const auto value = call.metadata().get(kEchoedHeader)) {
    call.send_headers({{kEchoedHeader, std::string(*value)}});
  }
  if (const auto value = call.metadata().get(kEchoedTrailer)) {
    call.trailers().add(kEchoedTrailer, std::string(*value));
  }
}

// Beyond the official cases, the request's payload comes back as a rich detail.
void fail_if_asked(const auto& request) {
  const messages::EchoStatus& asked = request.response_status();
  if (asked.code() == 0) return;
  const absl::Status status(static_cast<absl::StatusCode>(asked.code()), asked.message());
  throw fanout::Error(request.has_payload() ? fanout::web::with_detail(status, request.payload())
                                            : status);
}

void check_compression(const auto& request, const RpcCall& call) {
  if (request.expect_compressed().value() && !call.request_was_compressed()) {
    throw fanout::Error(absl::InvalidArgumentError("the request was not compressed"));
  }
}

messages::SimpleResponse unary(const messages::SimpleRequest& request, RpcCall& call) {
  echo_metadata(call);
  check_compression(request, call);
  fail_if_asked(request);
  if (request.has_response_compressed()) {
    call.compress_replies(request.response_compressed().value());
  }
  messages::SimpleResponse reply;
  reply.mutable_payload()->mutable_body()->resize(request.response_size());
  if (request.fill_server_id()) reply.set_server_id(std::to_string(getpid()));
  return reply;
}

void answer(const OutputRequest& request, OutputStream& stream, RpcCall& call) {
  for (const messages::ResponseParameters& asked : request.response_parameters()) {
    if (asked.interval_us() > 0) fanout::sleep(std::chrono::microseconds(asked.interval_us()));
    if (asked.has_compressed()) call.compress_replies(asked.compressed().value());
    messages::StreamingOutputCallResponse reply;
    reply.mutable_payload()->mutable_body()->resize(asked.size());
    if (!stream.write(reply)) return;
  }
  fail_if_asked(request);
}

void add_test_service(fanout::web::RouteGroup& routes) {
  serve_rpc(routes, rpc::empty_call, [](const messages::Empty& empty) { return empty; });
  serve_rpc(routes, rpc::unary_call, unary);
  serve_rpc(routes, rpc::streaming_output_call,
            [](const OutputRequest& request, OutputStream& stream, RpcCall& call) {
              echo_metadata(call);
              answer(request, stream, call);
            });
  serve_rpc(routes, rpc::streaming_input_call, [](InputStream& stream, RpcCall& call) {
    int total = 0;
    while (const auto request = stream.read()) {
      check_compression(*request, call);
      total += static_cast<int>(request->payload().body().size());
    }
    messages::StreamingInputCallResponse reply;
    reply.set_aggregated_payload_size(total);
    return reply;
  });
  serve_rpc(routes, rpc::full_duplex_call, [](OutputStream& stream, RpcCall& call) {
    echo_metadata(call);
    while (const auto request = stream.read()) answer(*request, stream, call);
  });
}

}  // namespace

int main(int argc, char** argv) {
  // Nothing is shed, however busy the machine is. With no delay, GOAWAY alone must save the calls.
  fanout::web::ServerOptions options{
      .port = 0, .threads = 2, .max_queue_wait = fanout::Duration::max(), .drain_delay = 0s};
  if (argc > 1) {
    const std::string folder = argv[1];
    options.tls = fanout::web::ServerTls{.certificate_file = folder + "/server.pem",
                                         .key_file = folder + "/server.key"};
  }
  fanout::web::Server server(options);
  server.use(fanout::web::cors(
      {.origins = {"*"},
       .exposed_headers = {kEchoedHeader, std::string("trailer-") + kEchoedTrailer}}));
  server.get("/", [](const fanout::web::Request&, fanout::web::Page& page) {
    page.html("<p>A page, for scripts to run in.</p>");
  });
  add_test_service(server);
  serve_grpc_health(server);
  serve_reflection(server);
  std::cout << "listening on 127.0.0.1:" << server.port() << '\n' << std::flush;
  server.run();
}
