// cpp_client ADDRESS [CA_FILE]: gRPC's interop cases from grpc++. It aborts at the first failure.

#include <grpcpp/grpcpp.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <iterator>
#include <memory>
#include <source_location>
#include <string>
#include <utility>

#include "grpc/testing/test.grpc.pb.h"

// gRPC exports this for its own interop client. No public call tells how a message arrived.
std::uint32_t grpc_call_test_only_get_message_flags(grpc_call* call);

namespace {

namespace messages = grpc::testing;
using grpc::ClientContext;
using Stub = messages::TestService::Stub;
using Input = messages::StreamingInputCallRequest;
using Output = messages::StreamingOutputCallResponse;
using OutputRequest = messages::StreamingOutputCallRequest;
using Place = std::source_location;

constexpr int kLargeRequest = 271828;
constexpr int kLargeReply = 314159;
constexpr std::array<std::pair<int, int>, 4> kRequestAndReplySizes{
    {{27182, 31415}, {8, 9}, {1828, 2653}, {45904, 58979}}};

void expect(bool holds, const std::string& detail = "", Place place = Place::current()) {
  if (holds) return;
  std::cerr << place.file_name() << ':' << place.line() << ": failed. " << detail << '\n';
  std::abort();
}

void expect_code(const grpc::Status& status, grpc::StatusCode code = grpc::OK,
                 Place place = Place::current()) {
  expect(status.error_code() == code, status.error_message(), place);
}

bool came_compressed(ClientContext& context) {
  constexpr std::uint32_t kWasCompressed = 0x80000000U | 0x40000000U;
  return (grpc_call_test_only_get_message_flags(context.c_call()) & kWasCompressed) != 0;
}

template <class Message>
Message with_payload(int size) {
  Message message;
  message.mutable_payload()->mutable_body()->resize(size);
  return message;
}

bool has_zeros(const auto& reply, int size) {
  return reply.payload().body() == std::string(size, '\0');
}

grpc::Status large_unary(Stub& stub, ClientContext& context, messages::SimpleRequest request = {}) {
  request.MergeFrom(with_payload<messages::SimpleRequest>(kLargeRequest));
  request.set_response_size(kLargeReply);
  messages::SimpleResponse reply;
  grpc::Status status = stub.UnaryCall(&context, request, &reply);
  expect(!status.ok() || has_zeros(reply, kLargeReply));
  return status;
}

void exchange(auto& stream, int request_size, int reply_size) {
  auto request = with_payload<OutputRequest>(request_size);
  request.add_response_parameters()->set_size(reply_size);
  Output reply;
  expect(stream.Write(request) && stream.Read(&reply) && has_zeros(reply, reply_size));
}

grpc::Status finish(auto& stream) {
  stream.WritesDone();
  Output reply;
  expect(!stream.Read(&reply));
  return stream.Finish();
}

void compressed_unary(Stub& stub) {
  for (const bool compressed : {true, false}) {
    messages::SimpleRequest of_client;
    of_client.mutable_expect_compressed()->set_value(true);
    ClientContext sending;
    sending.set_compression_algorithm(compressed ? GRPC_COMPRESS_GZIP : GRPC_COMPRESS_NONE);
    expect_code(large_unary(stub, sending, of_client),
                compressed ? grpc::OK : grpc::INVALID_ARGUMENT);

    messages::SimpleRequest of_server;
    of_server.mutable_response_compressed()->set_value(compressed);
    ClientContext receiving;
    expect_code(large_unary(stub, receiving, of_server));
    expect(came_compressed(receiving) == compressed);
  }
}

// These two compress every other message, and so cover the compressed cases too.
void client_streaming(Stub& stub) {
  ClientContext context;
  context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
  messages::StreamingInputCallResponse reply;
  const auto stream = stub.StreamingInputCall(&context, &reply);
  bool compressed = false;
  for (const auto& sizes : kRequestAndReplySizes) {
    compressed = !compressed;
    auto request = with_payload<Input>(sizes.first);
    request.mutable_expect_compressed()->set_value(compressed);
    grpc::WriteOptions options;
    expect(stream->Write(request, compressed ? options : options.set_no_compression()));
  }
  stream->WritesDone();
  expect_code(stream->Finish());
  expect(reply.aggregated_payload_size() == 74922);
}

void server_streaming(Stub& stub) {
  OutputRequest request;
  for (const auto& sizes : kRequestAndReplySizes) {
    auto& asked = *request.add_response_parameters();
    asked.set_size(sizes.second);
    asked.mutable_compressed()->set_value(request.response_parameters_size() % 2 == 1);
  }
  ClientContext context;
  const auto stream = stub.StreamingOutputCall(&context, request);
  Output reply;
  for (const auto& asked : request.response_parameters()) {
    expect(stream->Read(&reply) && has_zeros(reply, asked.size()));
    expect(came_compressed(context) == asked.compressed().value());
  }
  expect(!stream->Read(&reply));
  expect_code(stream->Finish());
}

void ping_pong_and_empty_stream(Stub& stub) {
  std::array<ClientContext, 2> contexts;
  const auto stream = stub.FullDuplexCall(&contexts[0]);
  for (const auto& [request, reply] : kRequestAndReplySizes) exchange(*stream, request, reply);
  expect_code(finish(*stream));
  expect_code(finish(*stub.FullDuplexCall(&contexts[1])));
}

void custom_metadata(Stub& stub) {
  const std::string header = "x-grpc-test-echo-initial";
  const std::string trailer = "x-grpc-test-echo-trailing-bin";
  std::array<ClientContext, 2> contexts;
  for (ClientContext& context : contexts) {
    context.AddMetadata(header, "test_initial_metadata_value");
    context.AddMetadata(trailer, "\xab\xab\xab");
  }
  expect_code(large_unary(stub, contexts[0]));
  const auto stream = stub.FullDuplexCall(&contexts[1]);
  exchange(*stream, kLargeRequest, kLargeReply);
  expect_code(finish(*stream));
  for (const ClientContext& context : contexts) {
    const auto& headers = context.GetServerInitialMetadata();
    const auto& trailers = context.GetServerTrailingMetadata();
    expect(headers.contains(header) && trailers.contains(trailer));
    expect(headers.find(header)->second == "test_initial_metadata_value");
    expect(trailers.find(trailer)->second == "\xab\xab\xab");
  }
}

// The unary call's payload makes a detail far too large for trailers, which must not cost the
// status.
void status_code_and_special_message(Stub& stub) {
  const std::string message = "\t\ntest with whitespace\r\nand Unicode BMP ☺ and non-BMP 😈\t\n";
  messages::SimpleRequest unary;
  unary.mutable_response_status()->set_code(grpc::UNKNOWN);
  unary.mutable_response_status()->set_message(message);
  OutputRequest streamed;
  *streamed.mutable_response_status() = unary.response_status();
  std::array<ClientContext, 2> contexts;
  const auto stream = stub.FullDuplexCall(&contexts[0]);
  stream->Write(streamed);
  for (const grpc::Status& status : {finish(*stream), large_unary(stub, contexts[1], unary)}) {
    expect_code(status, grpc::UNKNOWN);
    expect(status.error_message() == message, status.error_message());
  }
}

void empty_unary_and_unimplemented(Stub& stub, messages::UnimplementedService::Stub& missing) {
  std::array<ClientContext, 3> contexts;
  messages::Empty reply;
  expect_code(stub.EmptyCall(&contexts[0], {}, &reply));
  expect_code(stub.UnimplementedCall(&contexts[1], {}, &reply), grpc::UNIMPLEMENTED);
  expect_code(missing.UnimplementedCall(&contexts[2], {}, &reply), grpc::UNIMPLEMENTED);
}

void cancellation_and_timeout(Stub& stub) {
  std::array<ClientContext, 3> contexts;
  messages::StreamingInputCallResponse total;
  const auto begun = stub.StreamingInputCall(&contexts[0], &total);
  contexts[0].TryCancel();
  expect_code(begun->Finish(), grpc::CANCELLED);

  const auto answered = stub.FullDuplexCall(&contexts[1]);
  exchange(*answered, 27182, 31415);
  contexts[1].TryCancel();
  expect_code(answered->Finish(), grpc::CANCELLED);

  contexts[2].set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(1));
  const auto sleeping = stub.FullDuplexCall(&contexts[2]);
  sleeping->Write(with_payload<OutputRequest>(27182));
  expect_code(sleeping->Finish(), grpc::DEADLINE_EXCEEDED);
}

std::shared_ptr<grpc::ChannelCredentials> credentials(const char* ca_file) {
  if (ca_file == nullptr) return grpc::InsecureChannelCredentials();
  std::ifstream file(ca_file);
  grpc::SslCredentialsOptions options;
  options.pem_root_certs.assign(std::istreambuf_iterator<char>(file), {});
  return grpc::SslCredentials(options);
}

}  // namespace

int main(int argc, char** argv) {
  expect(argc > 1, "usage: cpp_client ADDRESS [CA_FILE]");
  const auto channel = grpc::CreateChannel(argv[1], credentials(argv[2]));
  Stub stub(channel);
  messages::UnimplementedService::Stub missing(channel);
  empty_unary_and_unimplemented(stub, missing);
  compressed_unary(stub);
  client_streaming(stub);
  server_streaming(stub);
  ping_pong_and_empty_stream(stub);
  custom_metadata(stub);
  status_code_and_special_message(stub);
  cancellation_and_timeout(stub);
  std::cout << "passed all\n";
}
