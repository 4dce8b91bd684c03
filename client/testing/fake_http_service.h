#pragma once

#include <google/protobuf/message.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "fanout/client/http_service.h"
#include "fanout/client/testing/fake_call.h"

namespace fanout::testing {

// An HttpService with no network, for unit tests. Its handlers run as those of a FakeService do,
// and the policies, the JSON and the meaning of each status are the real ones.
//
//   FakeHttpService fake;
//   fake.on("GET /boxes/{}", [](const HttpRequest& request) { return Box(); });
//   fake.on("POST /boxes", [](const HttpRequest& request) { return HttpReply{.status = 409}; });
//
// A request without a handler gets 404. Thread-safe.
class FakeHttpService : public HttpService {
 public:
  // It has as many `replicas`, which share the handlers: see FakeCall::replica.
  explicit FakeHttpService(ServiceOptions options = {}, std::size_t replicas = 1);

  // Sets the handler of a method and a path. A segment with {} in it matches any, and the query is
  // ignored. Of several routes that match, the one that was set last wins.
  //
  // The handler takes the HttpRequest, and may take a FakeCall& after it. It returns an HttpReply,
  // or a message to send as JSON. To fail as a network does, it throws Error.
  template <class Handler>
  void on(std::string_view route, Handler handler) {
    set_handler(route, [handler = std::move(handler)](const HttpRequest& request,
                                                      [[maybe_unused]] FakeCall& call) mutable {
      if constexpr (std::is_invocable_v<Handler&, const HttpRequest&, FakeCall&>) {
        return as_reply(handler(request, call));
      } else {
        return as_reply(handler(request));
      }
    });
  }

  // Every attempt that has arrived, in order, and the request of each.
  std::vector<CallRecord> calls() const;
  std::vector<HttpRequest> requests() const;

 private:
  FakeHttpService(std::shared_ptr<internal::FakeServer> server, ServiceOptions options,
                  std::size_t replicas);

  static HttpReply as_reply(HttpReply reply) { return reply; }
  static HttpReply as_reply(const google::protobuf::Message& message);

  void set_handler(std::string_view route,
                   std::function<HttpReply(const HttpRequest&, FakeCall&)> handler);

  std::shared_ptr<internal::FakeServer> server_;
};

}  // namespace fanout::testing
