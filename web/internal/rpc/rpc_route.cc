#include "fanout/web/internal/rpc/rpc_route.h"

#include "fanout/base/text.h"
#include "fanout/web/http_error.h"
#include "fanout/web/internal/rpc/dialect.h"
#include "fanout/web/internal/rpc/ending.h"
#include "fanout/web/internal/rpc/served_call.h"
#include "fanout/web/internal/rpc/status_mapping.h"

namespace fanout::web::internal {

RpcRoute::RpcRoute(const RpcMethod& method, std::function<void(RpcCall&)> handler)
    : service_(method.path.substr(1, method.path.rfind('/') - 1)),
      shape_(method.shape),
      effects_(method.effects),
      handler_(std::move(handler)) {}

bool RpcRoute::streams_body() const {
  return shape_ == CallShape::kClientStream || shape_ == CallShape::kBidiStream;
}

bool RpcRoute::streams_replies() const {
  return shape_ == CallShape::kServerStream || shape_ == CallShape::kBidiStream;
}

// A call whose timeout is malformed gets no time, and ServedCall then tells it why.
std::optional<Duration> RpcRoute::timeout(const Request& request) const {
  const CallerTimeout asked = timeout_of(request);
  return asked.malformed_header.empty() ? asked.timeout : Duration::zero();
}

RefusalResponse RpcRoute::word_refusal(const Request& request, int status,
                                       std::string_view reason) const {
  const Dialect* dialect = dialect_of(request);
  if (dialect == nullptr) return RouteProtocol::word_refusal(request, status, reason);
  // No middleware runs for a refusal, and a script could not tell it from a broken network. But a
  // browser sends another origin's POST of these content types only after a preflight has passed.
  Headers headers;
  const std::string_view origin = request.header("origin");
  if (!origin.empty() && request.method() == "POST") {
    headers.add("access-control-allow-origin", origin);
    headers.add("access-control-allow-credentials", "true");
  }
  return failure_response(*dialect,
                          {code_for_http_status(status), fanout::internal::to_absl(reason)},
                          std::move(headers));
}

PipelineResult RpcRoute::respond(const Pipeline& pipeline, Duration timeout) const {
  const Dialect* dialect = dialect_of(pipeline.request());
  // Connect has one set of content types for unary methods, and another for streams.
  const RpcWire unfit =
      shape_ == CallShape::kUnary ? RpcWire::kConnectStream : RpcWire::kConnectUnary;
  if (dialect == nullptr || dialect->wire == unfit) return refuse_content_type(pipeline);
  return ServedCall(pipeline, *this, *dialect, timeout).run();
}

// gRPC-Web's own client reads a 404 as NOT_FOUND, and grpc++ complains of the page. Unary Connect
// looks like any other POST, and its clients do read a 404 as UNIMPLEMENTED.
const Responder* RpcRoute::for_missing_route(const Request& request) const {
  static const auto* const kMissing =
      new RpcRoute({"//", CallShape::kBidiStream, Effects::kNone},
                   [](RpcCall&) { throw HttpError(405, "This server has no such method."); });
  const Dialect* dialect = dialect_of(request);
  return dialect != nullptr && dialect->wire != RpcWire::kConnectUnary ? kMissing : nullptr;
}

// With HTTP's own status, since such a caller might take an RPC's 200 for a success.
PipelineResult RpcRoute::refuse_content_type(const Pipeline& pipeline) const {
  const Request& request = pipeline.request();
  const std::string connect_type = shape_ == CallShape::kUnary ? "json" : "connect+json";
  const std::string reason =
      request.method() == "POST"
          ? "This is an RPC. Send a Content-Type of application/grpc, "
            "application/grpc-web or application/" +
                connect_type + "."
          : "This is an RPC. Ask with ?encoding=json&message={}, or by POST.";
  const RefusalResponse response = RouteProtocol::word_refusal(request, 415, reason);
  const std::string_view body = request.method() == "HEAD" ? std::string_view() : response.body;
  pipeline.sink().start(response.status, response.headers, response.body.size());
  pipeline.sink().write(body, /*last=*/true);
  return {.status = response.status, .body_bytes = body.size()};
}

std::set<std::string> served_services(const Request& request) {
  std::set<std::string> services;
  for (const Route& route : RouteTable::group_of(request)->table->routes()) {
    if (const auto* rpc = dynamic_cast<const RpcRoute*>(route.responder)) {
      services.insert(rpc->service());
    }
  }
  return services;
}

}  // namespace fanout::web::internal
