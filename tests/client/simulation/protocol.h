#pragma once

#include <absl/status/status.h>
#include <google/protobuf/wrappers.pb.h>

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "fanout/client/internal/grpc/backend.h"
#include "fanout/client/internal/grpc/messages.h"
#include "fanout/client/service.h"

namespace fanout::test {

// How the simulation's calls are made and answered, so that it can run over any kind of service.
class Protocol {
 public:
  static constexpr int kReadMethods = 8;
  static constexpr int kWrite = kReadMethods;
  static constexpr int kPut = kWrite + 1;  // A write that is idempotent.

  struct Request {
    int method = 0;  // A read from 0, kWrite or kPut.
    std::int64_t id = 0;
    std::optional<std::string> hash_key = {};  // The server does not see it.
  };

  virtual ~Protocol() = default;

  // The client's side. open() makes the service, and close() destroys it.
  virtual void open(internal::Backend backend, ServiceOptions options) = 0;
  virtual void close() = 0;
  virtual Proxy<void> call(Request request) = 0;

  // The server's side. answer() delivers the headers and body of a reply with that code, if it has
  // any, and returns how the attempt ends.
  virtual Request receive(internal::Attempt& attempt) = 0;
  virtual internal::Outcome answer(internal::Attempt& attempt, absl::StatusCode code) = 0;
};

class GrpcProtocol final : public Protocol {
 public:
  using Id = google::protobuf::Int64Value;

  const Service& service() const { return service_.value(); }

  void open(internal::Backend backend, ServiceOptions options) override {
    service_.emplace(internal::bind_grpc(std::move(backend), std::move(options)));
  }
  void close() override { service_.reset(); }

  Proxy<void> call(Request request) override {
    Id id;
    id.set_value(request.id);
    Method<Id, Id> method = kMethods.at(request.method);
    if (request.method < kReadMethods) method = method.no_side_effects();
    if (request.method == kPut) method = method.idempotent();
    const auto reply = request.hash_key
                           ? service().with({.hash_key = request.hash_key}).async(method, id)
                           : service().async(method, id);
    return reply.then([](const Id& /*reply*/) {});
  }

  Request receive(internal::Attempt& attempt) override {
    Id id;
    if (!id.ParseFromString(std::string(internal::next_message(attempt).message.value_or("")))) {
      throw std::logic_error("the request is no Id");
    }
    return {attempt.head().path.back() - '0', id.value()};
  }

  internal::Outcome answer(internal::Attempt& attempt, absl::StatusCode code) override {
    absl::Status status(code, "simulated");
    if (status.ok()) {
      internal::deliver_headers(attempt, {});
      status = internal::deliver_message(attempt, {""});
    }
    return internal::conclude(attempt, std::move(status), {});
  }

 private:
  static constexpr std::array<Method<Id, Id>, kPut + 1> kMethods = {
      Method<Id, Id>("/sim.Store/Get0"), Method<Id, Id>("/sim.Store/Get1"),
      Method<Id, Id>("/sim.Store/Get2"), Method<Id, Id>("/sim.Store/Get3"),
      Method<Id, Id>("/sim.Store/Get4"), Method<Id, Id>("/sim.Store/Get5"),
      Method<Id, Id>("/sim.Store/Get6"), Method<Id, Id>("/sim.Store/Get7"),
      Method<Id, Id>("/sim.Store/Add8"), Method<Id, Id>("/sim.Store/Put9")};

  struct BoundService : Service {
    explicit BoundService(internal::Binding binding) : Service(std::move(binding)) {}
  };

  std::optional<BoundService> service_;
};

}  // namespace fanout::test
