#include "fanout/client/testing/fake_service.h"

#include "fanout/client/internal/grpc/backend.h"
#include "fanout/client/testing/fake_server.h"

namespace fanout::testing {

FakeService::FakeService(ServiceOptions options, std::size_t replicas)
    : FakeService(std::make_shared<internal::FakeServer>(/*speaks_http=*/false), std::move(options),
                  replicas) {}

FakeService::FakeService(std::shared_ptr<internal::FakeServer> server, ServiceOptions options,
                         std::size_t replicas)
    : Service(internal::bind_grpc(internal::fake_backend(server, replicas), std::move(options))),
      server_(std::move(server)) {}

std::vector<CallRecord> FakeService::calls() const {
  return server_->with_records([](const auto& records) { return records; });
}

void FakeService::set_handler(std::string_view path, std::function<void(FakeCall&)> handler) {
  server_->set_handler(path, std::move(handler));
}

}  // namespace fanout::testing
