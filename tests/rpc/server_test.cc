// RPCs over a real connection.

#include <google/protobuf/wrappers.pb.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <string>

#include "fanout/client/service.h"
#include "fanout/loop/event.h"
#include "tests/rpc/support.h"
#include "tests/web/support/http.h"

namespace fanout::test {
namespace {

using namespace std::chrono_literals;
using enum absl::StatusCode;

constexpr std::size_t kLarge = std::size_t{512} * 1024;

class RpcServer : public ::testing::Test {
 protected:
  Service start() {
    return Service("127.0.0.1:" + std::to_string(server_.start()), {.security = Plaintext{}});
  }

  static probe::Request request_of_size(std::size_t bytes) {
    probe::Request request;
    request.set_payload(std::string(bytes, 'x'));
    return request;
  }

  LogLines log_;
  Event started_;
  Event gate_;
  Event ended_;
  std::atomic<int> count_ = 0;
  HttpServer server_;
};

TEST_F(RpcServer, CarriesLargeMessagesPlainOrCompressed) {
  serve_probe(server_);
  const Service service = start();
  const probe::Request request = request_of_size(kLarge);
  for (const auto compression : {Compression::kNone, Compression::kGzip, Compression::kDeflate}) {
    const Service caller = service.with({.compression = compression});
    const auto reply = caller.async(rpc::read, request);
    EXPECT_EQ(reply->payload().size(), kLarge);
    EXPECT_EQ(reply->request_compressed(), compression != Compression::kNone);

    auto chat = caller.stream(rpc::chat);
    for (int i = 0; i < 3; ++i) {
      chat.write(request);
      EXPECT_EQ(chat.read().value().payload().size(), kLarge);
    }
    chat.close_writes();
    EXPECT_FALSE(chat.read());
  }
}

TEST_F(RpcServer, AnOversizedMessageFailsOnlyItsCall) {
  serve_probe(server_, {.max_body_bytes = 1000});
  const Service service = start();
  auto bystander = service.stream(rpc::chat);
  auto chat = service.stream(rpc::chat);
  chat.write(request_of_size(kLarge));
  for (const absl::Status& status :
       {chat.status(), service.async(rpc::read, request_of_size(kLarge)).status()}) {
    EXPECT_EQ(status.code(), kResourceExhausted);
    EXPECT_NE(status.message().find("1000"), std::string::npos) << status;
  }
  bystander.write(request_with("a"));
  EXPECT_EQ(bystander.read().value().id(), "a");
}

TEST_F(RpcServer, AStreamWithNoHandlerIsToldSoBeforeItEnds) {
  serve_grpc_health(server_);
  const absl::Status status = start().stream(rpc::chat).status();
  EXPECT_EQ(status.code(), kUnimplemented);
  EXPECT_NE(status.message().find("no such method"), std::string::npos) << status;
  EXPECT_TRUE(log_.lines().empty());
}

TEST_F(RpcServer, AStatusOutlivesDetailsThatAreTooLarge) {
  const absl::Status plain = absl::NotFoundError("no tea");
  serve_rpc(server_, rpc::write, [&](const probe::Request& request) -> probe::Reply {
    throw Error(web::with_detail(plain, request));
  });
  const Service service = start();
  const probe::Request fits = request_of_size(5000);
  EXPECT_EQ(service.async(rpc::write, fits).status(), web::with_detail(plain, fits));
  EXPECT_EQ(service.async(rpc::write, request_of_size(6000)).status(), plain);
}

TEST_F(RpcServer, ASlowReaderHoldsUpOnlyItsOwnHandler) {
  constexpr int kReplies = 200;
  serve_rpc(server_, rpc::read, [](const probe::Request&) { return probe::Reply(); });
  serve_rpc(server_, rpc::download, [&](const probe::Request&, ProbeStream& stream) {
    probe::Reply reply;
    reply.set_payload(std::string(kLarge, 'x'));
    for (; count_ < kReplies; ++count_) stream.write(reply);
  });
  const Service service = start();
  auto download = service.stream(rpc::download);
  for (int i = 0; i < kReplies; ++i) EXPECT_TRUE(service.async(rpc::read).ok());
  EXPECT_LT(count_, kReplies / 2);
  int received = 0;
  while (download.read()) ++received;
  EXPECT_EQ(received, kReplies);
}

TEST_F(RpcServer, AReadIsCancelledWhenItsCallerLeaves) {
  serve_rpc(server_, rpc::read, [&](const probe::Request&) {
    started_.set();
    EXPECT_THROW(gate_.wait(), Cancelled);
    ended_.set();
    return probe::Reply();
  });
  const auto call = start().async(rpc::read);
  started_.wait();
  call.cancel();
  ended_.wait();
}

TEST_F(RpcServer, RefusesInTheCallersProtocolAndDrains) {
  const auto gated = [&](const probe::Request&) {
    started_.set();
    gate_.wait();
    return reply_with("done");
  };
  serve_rpc(server_, rpc::write, gated, {.max_requests_in_flight = 1});
  const Service service = start();
  const auto first = service.async(rpc::write);
  started_.wait();
  EXPECT_EQ(service.async(rpc::write).status().code(), kUnavailable);

  HttpClient curl(server_.port());
  curl.send(
      "POST /probe.Probe/Write HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n"
      "Origin: https://app.example\r\nContent-Length: 2\r\n\r\n{}");
  const HttpReply refused = curl.read_reply();
  EXPECT_EQ(refused.status, 503);
  EXPECT_EQ(refused.headers.get("Access-Control-Allow-Origin"), "https://app.example");
  EXPECT_TRUE(refused.body.starts_with(R"({"code":"unavailable")")) << refused.body;

  server_.shutdown(30s);
  gate_.set();
  EXPECT_EQ(first->id(), "done");
}

TEST_F(RpcServer, AShutdownEndsAHealthWatchWithNotServing) {
  // Like the protocol's messages, these have only field 1.
  using google::protobuf::Int32Value;
  using google::protobuf::StringValue;
  constexpr Method<StringValue, Int32Value, CallShape::kServerStream> kWatch{
      "/grpc.health.v1.Health/Watch"};
  serve_grpc_health(server_);
  auto watch = start().stream(kWatch, StringValue());
  EXPECT_EQ(watch.read().value().value(), 1);
  server_.shutdown(30s);
  EXPECT_EQ(watch.read().value().value(), 2);
  EXPECT_FALSE(watch.read());
}

}  // namespace
}  // namespace fanout::test
