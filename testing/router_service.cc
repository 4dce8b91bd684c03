#include "fanout/testing/router_service.h"

#include <absl/strings/ascii.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "fanout/base/text.h"
#include "fanout/client/internal/grpc/backend.h"
#include "fanout/client/testing/fake_server.h"
#include "fanout/loop/scope.h"
#include "fanout/net/grpc/deframer.h"
#include "fanout/net/grpc/wire_text.h"

namespace fanout::testing {
namespace {

using internal::RawFakeCall;

web::Request request_of(const CallRecord& call) {
  web::Request request("POST", call.method);
  request.set_peer_address("127.0.0.1");
  request.add_header("content-type", "application/grpc");
  if (call.deadline != kNever) {
    request.add_header("grpc-timeout", internal::format_timeout(call.deadline - now()));
  }
  for (const auto& [key, value] : call.metadata) {
    request.add_header(key, internal::is_binary_key(key) ? internal::encode_binary(value) : value);
  }
  return request;
}

Metadata metadata_of(const web::Headers& headers) {
  Metadata metadata;
  for (const auto [name, value] : headers) {
    const std::string key = absl::AsciiStrToLower(internal::to_absl(name));
    if (key == "content-type" || key == "grpc-status" || key == "grpc-message") continue;
    internal::add_received(metadata, key, value).IgnoreError();
  }
  return metadata;
}

// Stands where the server's connection would, between a router and one attempt.
class AttemptSink final : public web::Sink {
 public:
  explicit AttemptSink(RawFakeCall& call) : call_(call) {
    call.on_client_left([this] { peer_left(); });
  }
  ~AttemptSink() override { call_.on_client_left(nullptr); }

  [[nodiscard]] const absl::Status& status() const { return status_; }

 private:
  void start(int status, const web::Headers& headers,
             std::optional<std::size_t> /*length*/) override {
    is_grpc_ = headers.get("content-type") == "application/grpc";
    if (!is_grpc_) {
      status_ = internal::status_of_http(status, "a page");
    } else if (!headers.get("grpc-status").empty()) {
      set_trailers(headers);
    } else if (!peer_has_left()) {
      call_.send_headers(metadata_of(headers));
    }
  }

  void set_trailers(const web::Headers& trailers) override {
    status_ = internal::parse_status(trailers.get("grpc-status"), trailers.get("grpc-message"));
    call_.trailers() = metadata_of(trailers);
  }

  void write(std::string_view bytes, bool /*last*/) override {
    if (!is_grpc_) return;
    const auto deliver = [&](std::string_view message, bool /*compressed*/) {
      if (!peer_has_left()) call_.write_bytes(message);
      return absl::OkStatus();
    };
    const auto never_divert = [](std::string_view, std::size_t) -> internal::PieceSink* {
      return nullptr;
    };
    deframer_.feed(bytes, internal::kLargestMessage, deliver, never_divert).IgnoreError();
  }

  void abort() override { status_ = absl::InternalError("the response was cut short"); }
  void drain() override { call_.wait_for_reader(); }

  bool read_body(std::string& out) override {
    const std::optional<std::string> message = call_.read_bytes();
    if (!message) return false;
    const internal::Prefix prefix = internal::make_prefix(false, message->size());
    out.append(prefix.begin(), prefix.end()).append(*message);
    return true;
  }

  RawFakeCall& call_;
  internal::Deframer deframer_;
  bool is_grpc_ = false;
  absl::Status status_;
};

std::shared_ptr<internal::FakeServer> server_of(const web::Router& router) {
  return std::make_shared<internal::FakeServer>([&router](RawFakeCall& call) {
    // The router decides what it means for a handler that the caller has left.
    const Scope shielded({.shield = true});
    web::Request request = request_of(call.arrival());
    AttemptSink sink(call);
    router.serve(request, sink);
    return sink.status();
  });
}

}  // namespace

RouterService::RouterService(const web::Router& router, ServiceOptions options)
    : Service(
          internal::bind_grpc(internal::fake_backend(server_of(router), 1), std::move(options))) {}

}  // namespace fanout::testing
