#include "fanout/client/internal/replicas/health_watch.h"

#include <absl/strings/str_cat.h>
#include <google/protobuf/wrappers.pb.h>

#include <utility>

#include "fanout/client/internal/policy/backoff.h"
#include "fanout/loop/internal/scheduler.h"

namespace fanout::internal {
namespace {

// Each of the protocol's messages has only field 1, as these have.
using HealthCheckRequest = google::protobuf::StringValue;
using HealthCheckResponse = google::protobuf::Int32Value;
constexpr int kServing = 1;

}  // namespace

HealthWatch::HealthWatch(Scheduler& loop, Transport& transport, const std::string& service,
                         Callback changed)
    : loop_(loop), transport_(transport), changed_(changed) {
  head_.path = "/grpc.health.v1.Health/Watch";
  head_.shape = CallShape::kServerStream;
  HealthCheckRequest request;
  request.set_value(service);
  request_ = request.SerializeAsString();
  follow_transport();
}

void HealthWatch::follow_transport() {
  if (transport_.state() != ConnectionState::kReady) {
    stop();
    verdict_.reset();
  } else if (exchange_ == nullptr && !restart_.armed()) {
    start();
  }
}

void HealthWatch::start() {
  exchange_ = transport_.start(*this);
  if (exchange_ == nullptr) loop_.set_timer(restart_, loop_.now() + reconnect_backoff(++failures_));
}

void HealthWatch::stop() {
  restart_.cancel();
  if (exchange_ != nullptr) std::exchange(exchange_, nullptr)->cancel();
}

void HealthWatch::conclude(absl::Status verdict) {
  verdict_ = std::move(verdict);
  changed_();
}

absl::Status HealthWatch::message_received(WireMessage message) {
  HealthCheckResponse response;
  absl::Status status = parse_reply(message, head_.max_receive_bytes, response);
  if (!status.ok()) return status;
  failures_ = 0;
  conclude(response.value() == kServing
               ? absl::OkStatus()
               : absl::UnavailableError("its health check does not say SERVING"));
  return {};
}

void HealthWatch::ended(Outcome outcome) {
  exchange_ = nullptr;
  if (transport_.state() != ConnectionState::kReady) return;
  // As in gRPC, a server without the health service counts as healthy.
  if (absl::IsUnimplemented(outcome.status)) return conclude({});
  loop_.set_timer(restart_, loop_.now() + reconnect_backoff(++failures_));
  conclude(
      absl::UnavailableError(absl::StrCat("its health check ended: ", outcome.status.ToString())));
}

}  // namespace fanout::internal
