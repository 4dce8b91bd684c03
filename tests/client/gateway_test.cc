// A gRPC server whose handlers make calls: ServerScope, to_grpc_status, and their example.

#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <memory>

#include "fanout/client/grpc.h"
#include "fanout/client/reply.h"
#include "gateway.fanout.h"
#include "tests/client/fixture.h"

namespace fanout::test {
namespace {

using probe::CANCELLED;
using probe::STARTED;

// Runs `handler` under a ServerScope for a call of any method, and answers with its status alone.
class Gateway : grpc::CallbackGenericService {
 public:
  explicit Gateway(std::function<void()> handler) : handler_(std::move(handler)) {}

  // The server is in this process, and has no port.
  Service client() const { return grpc_service(server_->InProcessChannel({})); }

 private:
  struct Reactor : grpc::ServerGenericBidiReactor {
    void OnDone() override { delete this; }
  };

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    auto* reactor = new Reactor;
    spawn([this, context, reactor] { reactor->Finish(handle(*context)); });
    return reactor;
  }

  grpc::Status handle(const grpc::ServerContextBase& context) const {
    try {
      const ServerScope scope(context, {"X-Request-Id", "trace-bin"});
      handler_();
      return grpc::Status::OK;
    } catch (const Error& error) {
      return to_grpc_status(error);
    } catch (const Cancelled&) {
      return grpc::Status::CANCELLED;
    }
  }

  const std::function<void()> handler_;
  const std::unique_ptr<grpc::Server> server_ =
      grpc::ServerBuilder().RegisterCallbackGenericService(this).BuildAndStart();
};

class ServerScopeTest : public LoopTest {
 public:
  const TestServer server;
  const Service backend = server.service();
};

TEST_F(ServerScopeTest, PassesOnTheDeadlineAndOnlyTheListedMetadata) {
  probe::Reply seen;
  const Gateway gateway([&] { seen = *backend.async(rpc::read); });
  const std::string bytes("\0\xff", 2);
  const Scope scope(
      {.timeout = 100s,
       .metadata = {{"x-request-id", "42"}, {"trace-bin", bytes}, {"authorization", "secret"}}});
  ASSERT_TRUE(gateway.client().stream(rpc::download).status().ok());
  EXPECT_NEAR(seen.timeout_ms(), 100'000, 10'000);
  EXPECT_EQ(received(seen, "x-request-id"), Strings{"42"});
  EXPECT_EQ(received(seen, "trace-bin"), Strings{bytes});
  EXPECT_EQ(received(seen, "authorization"), Strings{});
}

TEST_F(ServerScopeTest, CallerThatGoesAwayCancelsReadsAndSparesWrites) {
  const Gateway gateway([&] {
    (void)backend.async(rpc::write, "write", "gate");
    backend.with({.timeout = 1h}).async(rpc::read, "read", "gate").wait();
  });
  const auto call = gateway.client().stream(rpc::download);
  server.await(STARTED, "", 2);
  call.cancel();
  EXPECT_EQ(server.await(CANCELLED, "read"), 1);
  server.open("gate");
  EXPECT_TRUE(drain(20s));
  EXPECT_EQ(server.count(probe::FINISHED, "write"), 1);
}

TEST_F(ServerScopeTest, StatusKeepsCodeCauseAndDetailsButNotThePeer) {
  const Gateway gateway([&] {
    backend.async(rpc::read, ask({.code = Code::kNotFound, .message = "gone", .details = "rich"}))
        .wait();
  });
  const absl::Status status = gateway.client().stream(rpc::download).status();
  EXPECT_EQ(status.code(), Code::kNotFound);
  EXPECT_EQ(status.message(), "gone");
  EXPECT_EQ(status.GetPayload(kRichStatusPayload), "rich");
  EXPECT_TRUE(to_grpc_status(absl::OkStatus()).ok());
}

TEST(GrpcServiceTest, NeedsAChannel) {
  EXPECT_TRUE(is(error_of([] { grpc_service(nullptr); }), Code::kInvalidArgument, {"channel"}));
}

class GatewayExampleTest : public LoopTest {
 public:
  void start(const std::string& backend_flag = "--port=0") {
    backend_.emplace(Strings{"examples/profile/backend/backend", backend_flag});
    gateway_.emplace(
        Strings{"examples/gateway/gateway", "127.0.0.1:" + std::to_string(backend_->read_port())});
    target_ = "127.0.0.1:" + std::to_string(gateway_->read_port());
  }

  Proxy<demo::Card> card_of(const char* name) const {
    return Service(target_, {.security = Plaintext{}}).async(demo::gateway_rpc::get_card, name);
  }

 private:
  std::optional<Subprocess> backend_;
  std::optional<Subprocess> gateway_;
  std::string target_;
};

TEST_F(GatewayExampleTest, JoinsThreeRepliesAndPassesOnAFailure) {
  start();
  const auto card = card_of("lijie");
  EXPECT_EQ(card->city(), "Hangzhou");
  EXPECT_EQ(card->points(), 9120);
  EXPECT_TRUE(card->has_unread_mails());
  EXPECT_EQ(card_of("nobody").status(), absl::NotFoundError("no such user"));
}

TEST_F(GatewayExampleTest, DoesWithoutMailsThatAreSlow) {
  start("--mails_ms=600000");
  const auto card = card_of("lijie");
  EXPECT_EQ(card->points(), 9120);
  EXPECT_FALSE(card->has_unread_mails());
}

}  // namespace
}  // namespace fanout::test
