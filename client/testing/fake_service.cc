#include "fanout/client/testing/fake_service.h"

#include <absl/strings/str_cat.h>

#include <map>
#include <mutex>

#include "fanout/base/text.h"
#include "fanout/client/internal/call/channel_set.h"
#include "fanout/client/internal/wire/request_metadata.h"
#include "fanout/loop/internal/waiter.h"
#include "fanout/loop/loop.h"
#include "fanout/loop/scope.h"

namespace fanout {
namespace internal {

using testing::CallRecord;
using testing::FakeCall;

// What the loops that use one FakeService share.
class FakeServer {
 public:
  using Handler = std::function<void(FakeCall&)>;

  void set_handler(std::string_view path, Handler handler) {
    auto shared = std::make_shared<Handler>(std::move(handler));
    const std::lock_guard lock(mutex_);
    handlers_[std::string(path)].swap(shared);
  }

  std::shared_ptr<Handler> handler(const std::string& path) {
    const std::lock_guard lock(mutex_);
    return handlers_[path];
  }

  // Calls `use` with the records, under the lock.
  template <class Use>
  auto with_records(Use use) {
    const std::lock_guard lock(mutex_);
    return use(records_);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Handler>> handlers_;
  std::vector<CallRecord> records_;
};

namespace {

// Its coroutine owns it, and outlives the attempt's use of it.
class FakeExchange final : public Exchange, FakeCall {
 public:
  FakeExchange(std::shared_ptr<FakeServer> server, std::size_t replica, Attempt& attempt)
      : server_(std::move(server)), attempt_(&attempt) {
    const Head& head = attempt.head();
    arrival_.method = head.path;
    for_each_entry(head, [&](std::string_view key, std::string_view value, bool /*is_unique*/) {
      arrival_.metadata.add(std::string(key), std::string(value));
    });
    if (head.credentials) arrival_.metadata.override_with(*head.credentials);
    arrival_.replica = replica;
    arrival_.previous_attempts = attempt.previous_attempts();
    arrival_.deadline = head.deadline;
  }

  void run() {
    if (attempt_ == nullptr) return;
    arrival_.started = now();
    index_ = server_->with_records([&](auto& records) {
      records.push_back(arrival_);
      return records.size() - 1;
    });
    Scope scope;
    scope_ = &scope;
    absl::Status status = call_handler();
    scope_ = nullptr;
    end(std::move(status));
  }

 private:
  absl::Status call_handler() {
    try {
      const auto handler = server_->handler(arrival_.method);
      if (!handler) {
        if (const auto message = attempt().next_outgoing().message) record_request(*message);
        return absl::UnimplementedError("the FakeService has no handler for it");
      }
      (*handler)(*this);
      return {};
    } catch (...) {
      return current_error().status();
    }
  }

  void end(absl::Status status) {
    if (attempt_ == nullptr) return;
    record_status(status);
    std::exchange(attempt_, nullptr)
        ->ended({std::move(status), Reach::kMaybeExecuted, std::move(trailers_)});
  }

  void record_status(const absl::Status& status) {
    server_->with_records([&](auto& records) { records[index_].status = status; });
  }

  void record_request(std::string_view bytes) {
    server_->with_records([&](auto& records) { records[index_].requests.emplace_back(bytes); });
  }

  // Suspends until the client does something.
  void await_client() {
    Waiter waiter;
    waiters_.push_back(waiter);
    throw_if_interrupted(waiter.wait());
  }

  Attempt& attempt() const { return attempt_ != nullptr ? *attempt_ : throw Cancelled(); }

  void resume_sending() override { run_all(waiters_); }

  void pause_receiving(bool paused) override {
    paused_ = paused;
    run_all(waiters_);
  }

  bool cancel() override {
    attempt_ = nullptr;
    if (scope_ == nullptr) return false;
    record_status(absl::CancelledError("the client gave up"));
    scope_->cancel();
    return true;
  }

  const Metadata& metadata() const override { return arrival_.metadata; }
  std::size_t replica() const override { return arrival_.replica; }
  Metadata& trailers() override { return trailers_; }

  void send_headers(Metadata headers) override {
    if (!std::exchange(headers_sent_, true)) attempt().headers_received(std::move(headers));
  }

  bool read(google::protobuf::MessageLite& request) override {
    while (!read_all_) {
      const Outgoing next = attempt().next_outgoing();
      read_all_ = next.last;
      if (next.message) {
        record_request(*next.message);
        return request.ParseFromString(std::string(*next.message));
      }
      if (!read_all_) await_client();
    }
    return false;
  }

  void write(const google::protobuf::MessageLite& reply) override {
    send_headers({});
    while (paused_) await_client();
    absl::Status status = attempt().message_received({reply.SerializePartialAsString()});
    if (!status.ok()) end(std::move(status));
  }

  const std::shared_ptr<FakeServer> server_;
  Attempt* attempt_;
  CallRecord arrival_;
  std::size_t index_ = 0;
  Scope* scope_ = nullptr;  // While the handler runs.
  List<Hook> waiters_;
  Metadata trailers_;
  bool headers_sent_ = false;
  bool read_all_ = false;
  bool paused_ = false;
};

class FakeTransport final : public Transport {
 public:
  FakeTransport(Scheduler& loop, std::shared_ptr<FakeServer> server, std::size_t replica)
      : loop_(loop), server_(std::move(server)), replica_(replica) {}

  Exchange* carry(Attempt& attempt) override {
    auto exchange = std::make_unique<FakeExchange>(server_, replica_, attempt);
    Exchange* started = exchange.get();
    // A server shares neither scope nor Locals with its client.
    Context nobody;
    const PlainHandler handler(loop_, nobody);
    spawn([exchange = std::move(exchange)] { exchange->run(); });
    return started;
  }

 private:
  Scheduler& loop_;
  const std::shared_ptr<FakeServer> server_;
  const std::size_t replica_;
};

Backend fake_backend(const std::shared_ptr<FakeServer>& server, std::size_t replicas) {
  if (replicas == 0) throw Error(absl::InvalidArgumentError("a FakeService needs a replica"));
  Backend backend;
  backend.target.name = "fake";
  for (std::size_t i = 0; i < replicas; ++i) {
    backend.target.addresses.push_back({absl::StrCat("fake:", i), std::to_string(i)});
  }
  backend.make_transport = [server](Scheduler& loop, const Address& address, Callback) {
    return std::make_unique<FakeTransport>(loop, server, std::stoul(address.socket_address));
  };
  return backend;
}

}  // namespace
}  // namespace internal

namespace testing {

FakeService::FakeService(ServiceOptions options, std::size_t replicas)
    : FakeService(std::make_shared<internal::FakeServer>(), std::move(options), replicas) {}

FakeService::FakeService(std::shared_ptr<internal::FakeServer> server, ServiceOptions options,
                         std::size_t replicas)
    : Service(internal::bind(internal::fake_backend(server, replicas), std::move(options))),
      server_(std::move(server)) {}

std::vector<CallRecord> FakeService::calls() const {
  return server_->with_records([](const auto& records) { return records; });
}

void FakeService::set_handler(std::string_view path, std::function<void(FakeCall&)> handler) {
  server_->set_handler(path, std::move(handler));
}

}  // namespace testing
}  // namespace fanout
