#include <absl/strings/str_cat.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "fanout/base/ascii.h"
#include "fanout/base/text.h"
#include "fanout/client/internal/call/call.h"
#include "fanout/client/internal/http/call_name.h"
#include "fanout/client/internal/http/http_head.h"
#include "fanout/client/internal/http/http_request.h"
#include "fanout/json/print.h"

namespace fanout::internal {
namespace {

Effects effects_of(std::string_view method) {
  if (method == "GET" || method == "HEAD") return Effects::kNone;
  return method == "PUT" || method == "DELETE" ? Effects::kIdempotent : Effects::kSideEffects;
}

// What a call is named in errors, traces, metrics and options: "GET /boxes/{}". It is a base of
// HttpCall so that it is made before Call, which refers to it.
struct CallName {
  std::string name;
};

class HttpCall final : CallName, public Call {
 public:
  HttpCall(const Binding& binding, const HttpRoute& route, Request&& request, bool is_raw)
      : CallName{absl::StrCat(to_absl(route.method), " ", to_absl(route.pattern))},
        Call(binding,
             {name, CallShape::kUnary, effects_of(route.method), route.reply_prototype,
              route.origin, nullptr},
             std::move(request), current_context(), lifetime_for(effects_of(route.method))) {
    if (is_raw) raw_.emplace();
  }

 private:
  // A call with no reply_prototype gets these two, from its successful attempt alone.
  void headers_received(const Metadata& headers) override {
    if (!raw_) return;
    for (const auto& [key, value] : headers) {
      if (key == kStatusKey) {
        raw_->status = std::stoi(value);
      } else {
        raw_->headers.add(key, value);
      }
    }
  }
  void message_received(WireMessage message) override {
    if (raw_) raw_->body = message.bytes;
  }

  void dispatch_ended() override {
    Result& result = own_result();
    // A failed attempt passes its headers as trailers.
    if (result.headers.empty()) std::swap(result.headers, result.trailers);
    if (!raw_) return Call::dispatch_ended();
    // To the policies a 503 was a failure. To this caller it is a value.
    if (!result.status.ok()) raw_ = http_reply(result.status);
    raw_ ? succeed(&*raw_) : Call::dispatch_ended();
  }

  std::optional<HttpReply> raw_;  // Only for HttpService::request.
};

absl::Status check(const HttpRequest& request) {
  if (!ascii::is_token(request.method) || request.method == "CONNECT") {
    return absl::InvalidArgumentError("the request's method is CONNECT, or no method at all");
  }
  if (!begins_a_target(request.target) ||
      !std::ranges::all_of(request.target, is_target_character)) {
    return absl::InvalidArgumentError(
        "the request's target must begin with '/', be percent-encoded, and have no fragment");
  }
  return {};
}

}  // namespace

Request make_http_request(const HttpRoute& route, const google::protobuf::Message* body,
                          std::initializer_list<Hole> holes) {
  absl::StatusOr<std::string> target = fill_holes(route.pattern, holes);
  if (!target.ok()) return {.status = target.status()};
  Request request;
  if (body != nullptr) {
    request.status = check_required_fields(*body);
    try {
      print_json(request.bytes, *body);
    } catch (const std::runtime_error& error) {
      request.status = absl::InvalidArgumentError(error.what());
    }
  }
  request.http = std::make_shared<const HttpHead>(HttpHead{
      .method = std::string(route.method),
      .effects = effects_of(route.method),
      .target = *std::move(target),
      .content_type = body != nullptr ? "application/json" : "",
      .wants =
          route.reply_prototype != nullptr ? HttpHead::Wants::kJson : HttpHead::Wants::kNothing,
  });
  return request;
}

Handle start_http_call(const Binding& binding, const HttpRoute& route, Request request) {
  return (new HttpCall(binding, route, std::move(request), /*is_raw=*/false))->launch();
}

Handle start_raw_http_call(const Binding& binding, HttpRequest request,
                           const std::source_location& origin) {
  // The target may hold anything, and so is no part of the name.
  const HttpRoute route{method_in_name(request.method), "*", nullptr, origin};
  Request made{.bytes = std::move(request.body), .status = check(request)};
  made.http = std::make_shared<const HttpHead>(HttpHead{.method = std::move(request.method),
                                                        .effects = effects_of(route.method),
                                                        .target = std::move(request.target),
                                                        .wants = HttpHead::Wants::kBytes});
  return (new HttpCall(binding, route, std::move(made), /*is_raw=*/true))->launch();
}

}  // namespace fanout::internal
