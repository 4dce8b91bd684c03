// gRPC's official interop cases, against servers that others wrote.

#include <gtest/gtest.h>

#include <array>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "fanout/client/reply.h"
#include "fanout/client/service.h"
#include "grpc/testing/test.fanout.h"
#include "tests/interop/certificates.h"
#include "tests/loop/fixture.h"
#include "tests/support/subprocess.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
namespace messages = grpc::testing;
namespace rpc = grpc::testing::test_service_rpc;
using Code = absl::StatusCode;
using OutputRequest = messages::StreamingOutputCallRequest;

constexpr int kLargeRequest = 271828;
constexpr int kLargeReply = 314159;
constexpr std::array kRequestSizes = {27182, 8, 1828, 45904};
constexpr std::array kReplySizes = {31415, 9, 2653, 58979};

// Starts the server on first use. Behind nginx stands the grpc++ one.
int port_of(const std::string& server, bool tls) {
  static std::list<Subprocess> processes;
  static std::map<std::pair<std::string, bool>, int> ports;
  int& port = ports[{server, tls}];
  if (port != 0) return port;
  const std::string folder = "tests/interop/servers/";
  std::vector<std::string> command = {folder + "cpp_server"};
  if (server == "Go") command = {folder + "go_server.bin"};
  if (server == "Js") command = {"node", folder + "js_server.js"};
  if (server == "Nginx") {
    command = {"python3", folder + "nginx.py", "http2",
               "location / { grpc_pass 127.0.0.1:" + std::to_string(port_of("Cpp", false)) + "; }"};
  }
  if (tls) command.push_back(certificates());
  return port = processes.emplace_back(command).read_port();
}

template <class Request>
Request with_payload(int size) {
  Request request;
  request.mutable_payload()->mutable_body()->resize(size);
  return request;
}

messages::SimpleRequest large_request() {
  auto request = with_payload<messages::SimpleRequest>(kLargeRequest);
  request.set_response_size(kLargeReply);
  return request;
}

OutputRequest asking_for(int reply_size, int request_size) {
  auto request = with_payload<OutputRequest>(request_size);
  request.add_response_parameters()->set_size(reply_size);
  return request;
}

template <class Request>
Request failing_with(const absl::Status& status) {
  Request request;
  request.mutable_response_status()->set_code(status.raw_code());
  request.mutable_response_status()->set_message(std::string(status.message()));
  return request;
}

// How many bytes the payload has, all of which must be zero.
int zeros_in(const auto& reply) {
  EXPECT_EQ(reply.payload().body().find_first_not_of('\0'), std::string::npos);
  return static_cast<int>(reply.payload().body().size());
}

std::vector<int> sizes_in(ServerStream<messages::StreamingOutputCallResponse>& stream) {
  std::vector<int> sizes;
  for (const auto& reply : stream) sizes.push_back(zeros_in(reply));
  return sizes;
}

class InteropTest : public testing::TestWithParam<std::tuple<std::string, bool>> {
 protected:
  static Service connect() {
    const auto& [server, tls] = GetParam();
    ServiceOptions options{
        .security = Plaintext{}, .calls = {.timeout = 1min}, .connect_timeout = 1min};
    if (tls)
      options.security = Tls{.roots_file = certificates() + "/ca.pem", .server_name = "localhost"};
    return Service("127.0.0.1:" + std::to_string(port_of(server, tls)), options);
  }

  static bool is(const std::string& server) { return std::get<0>(GetParam()) == server; }

  // Only grpc++ lets a handler see how a request came, and choose how each reply goes.
  static bool controls_compression() { return is("Cpp") || is("Nginx"); }

  const Service service_ = connect();
  const Service gzip_ = service_.with({.compression = Compression::kGzip});
};

INSTANTIATE_TEST_SUITE_P(Servers, InteropTest,
                         testing::Combine(testing::Values("Cpp", "Js", "Go", "Nginx"),
                                          testing::Bool()),
                         [](const auto& row) {
                           return std::get<0>(row.param) +
                                  (std::get<1>(row.param) ? "Tls" : "Plaintext");
                         });

TEST_P(InteropTest, EmptyUnary) {
  EXPECT_EQ(service_.async(rpc::empty_call).status(), absl::OkStatus());
}

TEST_P(InteropTest, LargeUnary) {
  EXPECT_EQ(zeros_in(*service_.async(rpc::unary_call, large_request())), kLargeReply);
}

TEST_P(InteropTest, ClientCompressedUnary) {
  auto request = large_request();
  request.mutable_expect_compressed()->set_value(true);
  if (controls_compression()) {
    EXPECT_EQ(service_.async(rpc::unary_call, request).status().code(), Code::kInvalidArgument);
  }
  EXPECT_EQ(zeros_in(*gzip_.async(rpc::unary_call, request)), kLargeReply);
  if (!is("Go")) {  // It has no deflate.
    const Service deflate = service_.with({.compression = Compression::kDeflate});
    EXPECT_EQ(zeros_in(*deflate.async(rpc::unary_call, request)), kLargeReply);
  }
  request.mutable_expect_compressed()->set_value(false);
  EXPECT_EQ(zeros_in(*service_.async(rpc::unary_call, request)), kLargeReply);
}

TEST_P(InteropTest, ServerCompressedUnary) {
  for (const bool compressed : {false, true}) {
    if (compressed && is("Js")) continue;  // It never compresses a reply.
    auto request = large_request();
    request.mutable_response_compressed()->set_value(compressed);
    // grpc-go compresses a reply when its request was.
    const Service& caller = compressed && is("Go") ? gzip_ : service_;
    EXPECT_EQ(zeros_in(*caller.async(rpc::unary_call, request)), kLargeReply);

    // How the reply came shows in how it exceeds a limit.
    const auto limited = caller.with({.max_receive_bytes = 10'000}).async(rpc::unary_call, request);
    EXPECT_EQ(limited.status().code(), Code::kResourceExhausted);
    EXPECT_EQ(limited.status().message().find("decompressed") != std::string::npos, compressed);
  }
}

TEST_P(InteropTest, ClientStreaming) {
  auto stream = service_.stream(rpc::streaming_input_call);
  for (const int size : kRequestSizes)
    EXPECT_TRUE(stream.write(with_payload<messages::StreamingInputCallRequest>(size)));
  EXPECT_EQ((*stream.finish()).aggregated_payload_size(), 74922);
}

TEST_P(InteropTest, ClientCompressedStreaming) {
  const auto expecting = [](bool compressed, int size) {
    auto request = with_payload<messages::StreamingInputCallRequest>(size);
    request.mutable_expect_compressed()->set_value(compressed);
    return request;
  };
  if (controls_compression()) {
    auto probe = service_.stream(rpc::streaming_input_call);
    probe.write(expecting(true, 27182));
    EXPECT_EQ(probe.finish().status().code(), Code::kInvalidArgument);
  }
  auto stream = gzip_.stream(rpc::streaming_input_call);
  stream.write(expecting(true, 27182));
  stream.write(expecting(false, 45904), {.compress = false});
  EXPECT_EQ((*stream.finish()).aggregated_payload_size(), 73086);
}

TEST_P(InteropTest, ServerStreaming) {
  OutputRequest request;
  for (const int size : kReplySizes) request.add_response_parameters()->set_size(size);
  auto stream = service_.stream(rpc::streaming_output_call, request);
  EXPECT_EQ(sizes_in(stream), std::vector(kReplySizes.begin(), kReplySizes.end()));
}

TEST_P(InteropTest, ServerCompressedStreaming) {
  OutputRequest request = asking_for(31415, 1000);
  request.mutable_response_parameters(0)->mutable_compressed()->set_value(true);
  request.add_response_parameters()->set_size(92653);
  auto stream = (is("Go") ? gzip_ : service_).stream(rpc::streaming_output_call, request);
  EXPECT_EQ(sizes_in(stream), (std::vector{31415, 92653}));
}

TEST_P(InteropTest, PingPong) {
  auto stream = service_.stream(rpc::full_duplex_call);
  for (std::size_t i = 0; i < kReplySizes.size(); ++i) {
    stream.write(asking_for(kReplySizes[i], kRequestSizes[i]));
    EXPECT_EQ(zeros_in(stream.read().value()), kReplySizes[i]);
  }
  stream.close_writes();
  EXPECT_FALSE(stream.read());
}

TEST_P(InteropTest, EmptyStream) {
  auto stream = service_.stream(rpc::full_duplex_call);
  stream.close_writes();
  EXPECT_FALSE(stream.read());
}

TEST_P(InteropTest, CustomMetadata) {
  const std::string initial = "x-grpc-test-echo-initial";
  const std::string trailing = "x-grpc-test-echo-trailing-bin";
  const Service tagged = service_.with(
      {.metadata = {{initial, "test_initial_metadata_value"}, {trailing, "\xab\xab\xab"}}});
  const auto call = tagged.async(rpc::unary_call, large_request());
  EXPECT_EQ(zeros_in(*call), kLargeReply);
  auto stream = tagged.stream(rpc::full_duplex_call);
  stream.write(asking_for(kLargeReply, kLargeRequest));
  stream.close_writes();
  EXPECT_EQ(sizes_in(stream), std::vector{kLargeReply});
  for (const Metadata& got : {headers(call), stream.headers()})
    EXPECT_EQ(got.get(initial), "test_initial_metadata_value");
  for (const Metadata& got : {trailers(call), stream.trailers()})
    EXPECT_EQ(got.get(trailing), "\xab\xab\xab");
}

TEST_P(InteropTest, StatusCodeAndMessage) {
  const absl::Status status = absl::UnknownError("test status message");
  EXPECT_EQ(service_.async(rpc::unary_call, failing_with<messages::SimpleRequest>(status)).status(),
            status);
  auto stream = service_.stream(rpc::full_duplex_call);
  stream.write(failing_with<OutputRequest>(status));
  stream.close_writes();
  EXPECT_EQ(stream.status(), status);
}

TEST_P(InteropTest, SpecialStatusMessage) {
  const absl::Status status =
      absl::UnknownError("\t\ntest with whitespace\r\nand Unicode BMP ☺ and non-BMP 😈\t\n");
  EXPECT_EQ(service_.async(rpc::unary_call, failing_with<messages::SimpleRequest>(status)).status(),
            status);
}

TEST_P(InteropTest, UnimplementedMethod) {
  EXPECT_EQ(service_.async(rpc::unimplemented_call).status().code(), Code::kUnimplemented);
}

TEST_P(InteropTest, UnimplementedService) {
  EXPECT_EQ(service_.async(messages::unimplemented_service_rpc::unimplemented_call).status().code(),
            Code::kUnimplemented);
}

TEST_P(InteropTest, CancelAfterBegin) {
  service_.connect().wait();
  auto stream = service_.stream(rpc::streaming_input_call);
  // Once a later call is answered, the server has seen this one begin.
  service_.async(rpc::empty_call).wait();
  stream.cancel();
  EXPECT_EQ(stream.finish().status().code(), Code::kCancelled);
  EXPECT_TRUE(service_.async(rpc::empty_call).ok());
}

TEST_P(InteropTest, CancelAfterFirstResponse) {
  auto stream = service_.stream(rpc::full_duplex_call);
  stream.write(asking_for(31415, 27182));
  EXPECT_EQ(zeros_in(stream.read().value()), 31415);
  stream.cancel();
  EXPECT_EQ(stream.status().code(), Code::kCancelled);
  EXPECT_TRUE(service_.async(rpc::empty_call).ok());
}

TEST_P(InteropTest, TimeoutOnSleepingServer) {
  service_.connect().wait();
  auto stream = service_.with({.timeout = 1ms}).stream(rpc::full_duplex_call);
  EXPECT_TRUE(throws("DEADLINE_EXCEEDED", [&] {
    stream.write(with_payload<OutputRequest>(27182));
    stream.read();
  }));
}

// More than any of the servers' windows, or nginx's limit on streams, lets through at once.
TEST_P(InteropTest, ConcurrentLargeUnary) {
  std::vector<Proxy<messages::SimpleResponse>> calls;
  for (int i = 0; i < 200; ++i) calls.push_back(service_.async(rpc::unary_call, large_request()));
  for (const auto& call : calls) EXPECT_EQ(call->payload().body().size(), kLargeReply);
}

}  // namespace
}  // namespace fanout::test
