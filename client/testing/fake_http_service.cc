#include "fanout/client/testing/fake_http_service.h"

#include "fanout/client/internal/http/backend.h"
#include "fanout/client/testing/fake_server.h"
#include "fanout/json/print.h"

namespace fanout::testing {

FakeHttpService::FakeHttpService(ServiceOptions options, std::size_t replicas)
    : FakeHttpService(std::make_shared<internal::FakeServer>(/*speaks_http=*/true),
                      std::move(options), replicas) {}

FakeHttpService::FakeHttpService(std::shared_ptr<internal::FakeServer> server,
                                 ServiceOptions options, std::size_t replicas)
    : HttpService(
          internal::bind_http(internal::fake_backend(server, replicas), std::move(options))),
      server_(std::move(server)) {}

std::vector<CallRecord> FakeHttpService::calls() const {
  return server_->with_records([](const auto& records) { return records; });
}

std::vector<HttpRequest> FakeHttpService::requests() const {
  std::vector<HttpRequest> requests;
  for (CallRecord& call : calls()) {
    if (call.http) requests.push_back(*std::move(call.http));
  }
  return requests;
}

HttpReply FakeHttpService::as_reply(const google::protobuf::Message& message) {
  HttpReply reply{.headers = {{"content-type", "application/json"}}};
  internal::print_json(reply.body, message);
  return reply;
}

void FakeHttpService::set_handler(std::string_view route,
                                  std::function<HttpReply(const HttpRequest&, FakeCall&)> handler) {
  server_->set_http_handler(route, std::move(handler));
}

}  // namespace fanout::testing
