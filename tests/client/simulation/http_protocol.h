#pragma once

#include <google/protobuf/wrappers.pb.h>

#include <optional>
#include <string>
#include <utility>

#include "fanout/client/http_service.h"
#include "fanout/client/internal/http/backend.h"
#include "fanout/client/internal/http/outgoing_request.h"
#include "fanout/client/internal/http/reply_builder.h"
#include "tests/client/simulation/protocol.h"

namespace fanout::test {

// The simulation's calls as GETs, POSTs and PUTs of an HttpService, answered with HTTP statuses.
class HttpProtocol final : public Protocol {
 public:
  void open(internal::Backend backend, ServiceOptions options) override {
    service_.emplace(internal::bind_http(std::move(backend), std::move(options)));
  }
  void close() override { service_.reset(); }

  Proxy<void> call(Request request) override {
    const HttpService service =
        request.hash_key ? service_.value().with({.hash_key = request.hash_key}) : service_.value();
    switch (request.method) {
      case 0:
        return service.get<void>("/0/{}", request.id);
      case 1:
        return service.get<void>("/1/{}", request.id);
      case 2:
        return service.get<void>("/2/{}", request.id);
      case 3:
        return service.get<void>("/3/{}", request.id);
      case 4:
        return service.get<void>("/4/{}", request.id);
      case 5:
        return service.get<void>("/5/{}", request.id);
      case 6:
        return service.get<void>("/6/{}", request.id);
      case 7:
        return service.get<void>("/7/{}", request.id);
      case kWrite:
        return service.post(google::protobuf::Int64Value(), "/8/{}", request.id);
      default:
        return service.put(google::protobuf::Int64Value(), "/9/{}", request.id);
    }
  }

  Request receive(internal::Attempt& attempt) override {
    const std::string& target = internal::OutgoingRequest::of(attempt).target;
    return {target.at(1) - '0', std::stoll(target.substr(3))};
  }

  internal::Outcome answer(internal::Attempt& attempt, absl::StatusCode code) override {
    internal::ReplyBuilder reply(attempt.head());
    const int failure = code == absl::StatusCode::kUnavailable ? 503 : 500;
    reply.set_status(code == absl::StatusCode::kOk ? 200 : failure);
    return std::move(reply).deliver(attempt);
  }

 private:
  std::optional<HttpService> service_;
};

}  // namespace fanout::test
