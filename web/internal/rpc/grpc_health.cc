// serve_grpc_health.

#include <chrono>
#include <cstdint>
#include <optional>
#include <source_location>
#include <stop_token>
#include <string>
#include <utility>

#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"
#include "fanout/web/draining.h"
#include "fanout/web/internal/rpc/rpc_route.h"
#include "fanout/web/internal/rpc/standard_services.h"
#include "fanout/web/rpc.h"

namespace fanout::web {
namespace {

// The numbers are the protocol's.
enum class ServingStatus : std::uint8_t { kServing = 1, kNotServing = 2, kServiceUnknown = 3 };

constexpr Duration kWatchInterval = std::chrono::seconds(1);

// The service that a call asks about.
class HealthQuestion {
 public:
  HealthQuestion(RpcCall& call, const GrpcHealthOptions& options) : call_(call), options_(options) {
    const auto request = internal::make_standard_message("grpc.health.v1.HealthCheckRequest");
    call.read(*request);
    service_ = internal::string_field(*request, "service");
    is_known_ = service_.empty() || internal::served_services(call.request()).contains(service_);
  }

  void check() const {
    if (!is_known_) throw Error(absl::NotFoundError("this server has no such service"));
    send(status());
  }

  // A watch has no end of its own, and must not hold up a shutdown.
  void watch() const {
    const std::stop_token shutdown = shutdown_token();
    std::optional<ServingStatus> sent;
    while (true) {
      if (const ServingStatus latest = status(); std::exchange(sent, latest) != latest)
        send(latest);
      if (shutdown.stop_requested()) return;
      try {
        const Scope until_shutdown({.stop_token = shutdown});
        sleep(kWatchInterval);
      } catch (const Cancelled&) {
        if (!shutdown.stop_requested()) throw;
      }
    }
  }

 private:
  [[nodiscard]] ServingStatus status() const {
    if (!is_known_) return ServingStatus::kServiceUnknown;
    const bool is_ready = !draining() && (!options_.ready || options_.ready(service_));
    return is_ready ? ServingStatus::kServing : ServingStatus::kNotServing;
  }

  void send(ServingStatus status) const {
    const auto reply = internal::make_standard_message("grpc.health.v1.HealthCheckResponse");
    reply->GetReflection()->SetEnumValue(reply.get(), internal::field_of(*reply, "status"),
                                         static_cast<int>(status));
    call_.write(*reply);
  }

  RpcCall& call_;
  const GrpcHealthOptions& options_;
  std::string service_;
  bool is_known_ = false;
};

}  // namespace

void serve_grpc_health(RouteGroup& routes, GrpcHealthOptions options) {
  const auto place = std::source_location::current();
  internal::add_rpc(
      routes, {"/grpc.health.v1.Health/Check", CallShape::kUnary, Effects::kNone},
      [options](RpcCall& call) { HealthQuestion(call, options).check(); },
      {.traced = false, .sheddable = false}, place);
  // Watches last, so unlike checks they stay under the server's limit on requests.
  internal::add_rpc(
      routes, {"/grpc.health.v1.Health/Watch", CallShape::kServerStream, Effects::kNone},
      [options = std::move(options)](RpcCall& call) { HealthQuestion(call, options).watch(); },
      {.timeout = Duration::max(), .traced = false}, place);
}

}  // namespace fanout::web
