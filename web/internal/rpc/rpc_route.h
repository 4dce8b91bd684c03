#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "fanout/web/internal/routing/pipeline.h"
#include "fanout/web/rpc.h"

namespace fanout::web::internal {

// One method and its handler.
class RpcRoute final : public Responder {
 public:
  RpcRoute(const RpcMethod& method, std::function<void(RpcCall&)> handler);

  [[nodiscard]] bool streams_body() const override;
  [[nodiscard]] std::optional<Duration> timeout(const Request& request) const override;
  [[nodiscard]] RefusalResponse word_refusal(const Request& request, int status,
                                             std::string_view reason) const override;
  [[nodiscard]] PipelineResult respond(const Pipeline& pipeline, Duration timeout) const override;
  [[nodiscard]] const Responder* for_missing_route(const Request& request) const override;

  [[nodiscard]] bool streams_replies() const;
  [[nodiscard]] bool has_side_effects() const { return effects_ != Effects::kNone; }
  [[nodiscard]] const std::string& service() const { return service_; }  // "package.Service"
  void run_handler(RpcCall& call) const { handler_(call); }

 private:
  [[nodiscard]] PipelineResult refuse_content_type(const Pipeline& pipeline) const;

  const std::string service_;
  const CallShape shape_;
  const Effects effects_;
  const std::function<void(RpcCall&)> handler_;
};

// The services of the router that is serving `request`.
std::set<std::string> served_services(const Request& request);

}  // namespace fanout::web::internal
